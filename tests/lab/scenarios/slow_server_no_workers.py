"""The trainer fetches for itself, in epoll."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080", client="epoll", workers=0)
    store.slow_down(15)
    lab.expect(job, "endpoint_saturation/slow_server", subject=f"{SERVER}:8080")
