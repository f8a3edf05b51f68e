"""The agent's cost as a share of a job's, and whether it pushes a job that only just keeps up."""

import statistics
import time

from bench import meter
from bench.footprint import within
from lab.agent import Agent
from lab.system import descendants, end_family

SECONDS = 5


def cpu_of(job):
    return sum(map(meter.cpu_nanoseconds, [*job.trainers, *descendants(job.trainers[0])]))


def stall_of(job):
    start = time.time()
    time.sleep(SECONDS)
    return job.truth(job.trainers[0], "next", start, time.time())


def watch(lab, job):
    """Returns the stall, and the agent's and its programs' time over the job's."""
    agent = Agent(lab, *lab.selectors([job]))
    agent.wait_for(lambda s: s.select("verdict"), "a verdict")

    def spent():
        return meter.cpu_nanoseconds(agent.process.pid) + meter.bpf_nanoseconds(agent.process.pid)

    ours, theirs = spent(), cpu_of(job)
    stall = stall_of(job)
    agent.scrape()
    share = (spent() - ours) / (cpu_of(job) - theirs)
    end_family(agent.process)
    return stall, share


def bench_busy_job(lab, rounds):
    """The step fills one core, and decoding 70% of another."""
    job = lab.job(step="spin", step_ms=40, batch=8, decode_ms=3.5)
    alone, watched, shares = zip(*((stall_of(job), *watch(lab, job)) for _ in range(rounds)))
    print(
        f"\nbeside a CPU-heavy PyTorch loop: {min(shares):.2%} to {max(shares):.2%} of its CPU time"
    )
    for name, stalls in [("without", alone), ("with", watched)]:
        print(f"  its stall {name} the agent: {min(stalls):.3f} to {max(stalls):.3f}")
    return [
        within("percent of the job's CPU", 100 * statistics.median(shares), 0.2),
        within("stall added", statistics.median(watched) - statistics.median(alone), 0.01),
    ]
