"""The link to the client carries 20 Mbit/s."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job()
    store.router.narrow("to_client", "20mbit")
    lab.expect(job, "network_congestion/queueing", subject=f"{SERVER}:80")
