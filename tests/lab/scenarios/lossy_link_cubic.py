"""The router drops 5% of packets, under cubic."""

from lab.network import SERVER


def run(lab):
    store = lab.store("cubic")
    store.lose(5)
    job = store.job()
    lab.expect(job, "network_congestion/loss", subject=f"{SERVER}:80")
