"""Another user on the node, who starts what lab/tools/crowd.cpp offers."""

import json
import time

from lab.jobs import NAMED
from lab.system import BUILD, NOBODY, WHYSTALL, run

JOB = "4711"
WORKLOAD = f"slurm/{JOB}"


def crowd(lab, kind, number, variables=None):
    """At the lowest priority, so that it takes whystall's room and not the job's CPUs."""
    command = [*NOBODY, "chrt", "--idle", "0", lab.public_binary(BUILD / "crowd"), kind, number]
    return lab.spawn(command, variables=variables)


def sweep(lab, jobs, at_once=40, seconds=4):
    command = [*NOBODY, lab.public_binary(BUILD / "crowd"), "job", seconds]
    for _ in range(jobs // at_once):
        for process in [lab.spawn(command) for _ in range(at_once)]:
            process.wait()


def victim(lab, number=JOB, **options):
    """A job of root's that the agent finds by itself."""
    return lab.job(name_hex=NAMED, environment={"SLURM_JOB_ID": number}, **options)


def ask(agent, *flags):
    return json.loads(run(WHYSTALL, "diagnose", "--json", agent.flag, *flags))


def stall_and_truth(job, report):
    end = report["end_unix_seconds"]
    [found] = report["jobs"]
    truth = job.truth(
        job.trainers[0], "next", end - found["observed_seconds"], min(end, time.time())
    )
    return found["stall_ratio"], truth


def shares_exceeded(report):
    return [spot["why"] for spot in report["blind_spots"] if "over its share" in spot["why"]]
