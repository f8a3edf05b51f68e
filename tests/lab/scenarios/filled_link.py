"""The link is wide enough, but someone else's download fills it."""

from lab.network import SERVER


def run(lab):
    store = lab.store("cubic")
    store.router.narrow("to_client", "400mbit", latency="30ms")
    job = store.job()
    store.fill("--reverse", "--parallel", "4")
    lab.expect(job, "network_congestion/queueing", subject=f"{SERVER}:80")
