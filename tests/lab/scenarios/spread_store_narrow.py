"""The link from a store with 400 addresses carries 20 Mbit/s."""


def run(lab):
    store = lab.store("cubic")
    store.spread()
    job = store.job("http://10.10.0.1", addresses=400)
    store.router.narrow("to_client", "20mbit")
    lab.expect(
        job,
        "network_congestion/queueing",
        subject="10.10.0.0/23:80",
        confidence="high",
        advice=["10.10.0.0/23"],
    )
