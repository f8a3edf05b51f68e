"""The router drops 1% of packets, under BBR. Only a job with a short step feels that."""

from lab.network import SERVER


def run(lab):
    store = lab.store("bbr")
    store.lose(1)
    job = store.job(step_ms=8)
    lab.expect(job, "network_congestion/loss", subject=f"{SERVER}:80")
