"""The server takes as long as a retransmission time-out, behind a link that drops 1% of packets."""

from lab.network import SERVER


def run(lab):
    store = lab.store("cubic")
    job = store.job(f"http://{SERVER}:8080", batch=2)
    store.lose(1, lab.seed)
    store.slow_down(250)
    lab.expect(job, "endpoint_saturation/slow_server", subject=f"{SERVER}:8080")
