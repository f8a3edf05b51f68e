"""Two stores have 64 addresses each, side by side and on one port. One of them takes 50 ms."""


def run(lab):
    store = lab.store()
    store.spread()
    store.slow_down(50, only="10.10.0.64/26")
    job = store.job("http://10.10.0.0:8080", addresses=128)
    lab.expect(job, "endpoint_saturation/slow_server", subject="10.10.0.64/26:8080")
