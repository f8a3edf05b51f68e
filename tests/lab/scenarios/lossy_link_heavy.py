"""The router drops 12% of packets, so that time-outs of a second or more fill the window."""

from lab.network import SERVER

STACK = "plain"


def spares_the_server(outcome):
    job = outcome.job
    share = job["hops"]["endpoint"] / (job["stall_ratio"] * job["observed_seconds"])
    outcome.require(share < 0.1, f"the server has {share:.0%} of the stall")


def run(lab):
    store = lab.store(["cubic", "bbr"][lab.seed % 2])
    job = store.job()
    store.lose(12, lab.seed)
    lab.expect(job, "network_congestion/loss", subject=f"{SERVER}:80", check=spares_the_server)
