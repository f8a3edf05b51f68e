"""Each of GPFS's reads takes 25 ms, of which 24.5 are on the network."""

from lab.parallel import Gpfs


def run(lab):
    gpfs = Gpfs(lab)
    job = gpfs.job()
    gpfs.network_ms = 24.5
    for server in gpfs.osts:
        server.delay_us = 25_000
    gpfs.expect(job, "network_congestion/queueing", subject=gpfs.path, seconds=5)
