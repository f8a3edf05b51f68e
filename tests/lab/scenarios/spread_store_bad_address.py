"""One of a store's 200 addresses takes a second for each request."""


def run(lab):
    store = lab.store()
    store.spread()
    job = store.job("http://10.10.0.1:8080", addresses=200, step_ms=15)
    store.slow_down(1000, only="10.10.0.77/32")
    lab.expect(job, "endpoint_saturation/slow_server", subject="10.10.0.77:8080")
