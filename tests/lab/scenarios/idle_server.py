"""Beside a healthy job, a server holds a GPU and waits for requests."""

import sys

from lab.helpers import start_server
from lab.jobs import WORKLOAD

STACK = "plain"


def nothing_else_is_reported(outcome):
    names = [job["command"] for job in outcome.report["jobs"]]
    outcome.require(len(names) == 1, f"the jobs are {names}")


def run(lab):
    gpu, broker = lab.gpu_stand_in(), start_server(lab, 1500, over_tcp=True)
    server = lab.spawn([sys.executable, WORKLOAD / "idle_server.py", gpu, broker])
    lab.expect(lab.job(hold=gpu), "healthy", check=nothing_else_is_reported)
    assert server.poll() is None
