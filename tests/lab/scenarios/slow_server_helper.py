"""Each worker waits for a thread of its own, which runs the event loop."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080", client="helper")
    store.slow_down(25)
    lab.expect(job, "endpoint_saturation/slow_server", subject=f"{SERVER}:8080")
