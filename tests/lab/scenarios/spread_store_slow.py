"""A store with 60 addresses, and then one with 400, takes 25 ms for each request."""


def run(lab):
    store = lab.store()
    store.spread()
    store.slow_down(25)
    for addresses, network in [(60, "10.10.0.0/26"), (400, "10.10.0.0/23")]:
        job = store.job("http://10.10.0.1:8080", addresses=addresses)
        subject = f"{network}:8080"
        lab.expect(
            job,
            "endpoint_saturation/slow_server",
            subject=subject,
            confidence="high",
            advice=[subject],
        )
        job.stop()
