"""The first table, for jobs that the lab of test_stores.py does not have."""

import time

import pytest

from lab.fleet import Writer, writable_prometheus
from lab.grafana import Dashboard
from lab.metric_stores import VictoriaMetrics

pytestmark = pytest.mark.aside
ODD_ID = "cgroup/a b&c=d#é"


@pytest.mark.parametrize("start", [writable_prometheus, VictoriaMetrics])
def test_hung_measured_old_and_ended_jobs_are_shown_as_they_are(lab, start):
    store = start(lab)
    writer = Writer(store, minutes=5, ahead=0)

    def add_job(workload, instance, cause, reason="", **time):
        job = {"workload": workload, "instance": instance}
        writer.add("trainer_seconds_total", rate=1, **job)
        writer.add("verdict", 1, cause=cause, reason=reason, **job)
        writer.add("workload_info", 1, **job)
        for part, share in time.items():
            writer.add("workload_instance_part:whystall_time:ratio", share, part=part, **job)

    def bill(workload, only_on=None, **gpus):
        for basis, count in gpus.items():
            labels = {"workload": workload, "reason": "any", "gpus": basis}
            labels |= {"only_on": only_on} if only_on else {}
            writer.add("workload_reason:whystall_gpus_lost:count", count, **labels)

    add_job("hung", "n1", "hang", "in_collective", other_ranks=1)
    bill("hung", measured=8)
    add_job(ODD_ID, "n1", "healthy", other_ranks=0.5, compute=0.5)
    add_job(ODD_ID, "n2", "checkpoint", "slow_write", input=0.125, checkpoint=0.375, compute=0.5)
    bill(ODD_ID, measured=3, assumed=1)
    add_job("old", "n3", "client_throttling", "cpu_bound")
    writer.add("workload_instance:whystall_stall:ratio", 0.25, workload="old", instance="n3")
    for node, gpus in [("n4", 2), ("n5", 1)]:  # unrelated jobs with one ID
        add_job("process/7", node, "client_throttling", "cpu_bound", input=gpus / 8)
        names = {"workload": "process/7", "instance": node, "only_on": node}
        writer.add("workload_instance:whystall_names:info", 1, **names)
        bill("process/7", node, measured=gpus)
    bill("ended", assumed=100)
    writer.flush()

    board = Dashboard("cluster", store, time.time() - 200, time.time() - 60)
    rows = board.table("Worst jobs now")
    columns = ["Job", "GPUs idle", "Figure", "Time lost", "Cause", "Worst node"]
    assert [[row.get(column) for column in columns] for row in rows] == [
        ["hung", 8, "measured", 1, "hang", "n1"],
        [ODD_ID, 4, "assumed", 0.5, "checkpoint", "n2"],
        ["process/7", 2, "measured", 0.25, "client_throttling", "n4"],
        ["process/7", 1, "measured", 0.125, "client_throttling", "n5"],
        ["old", None, None, 0.25, "client_throttling", "n3"],
    ]
    assert board.follow("Worst jobs now", rows[1], "Job").number("Time lost") == 0.5
    assert board.table("GPU-hours lost, by job")[0]["Job"] == "ended"
