"""GPFS's servers take 25 ms for each read, and the network next to nothing."""

from lab.parallel import Gpfs


def run(lab):
    gpfs = Gpfs(lab)
    job = gpfs.job()
    for server in gpfs.osts:
        server.delay_us = 25_000
    gpfs.expect(
        job,
        "endpoint_saturation/slow_server",
        subject=gpfs.path,
        evidence=["nsd0"],
        confidence="medium",
        seconds=5,
    )
