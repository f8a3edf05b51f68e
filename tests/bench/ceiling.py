"""Whether a ceiling of a third of a load's cost holds, and what becomes of the stall."""

import time

from bench.footprint import Footprint, within
from bench.network import Wire
from bench.rounds import WARM_UP_SECONDS
from lab.agent import NO_CEILING, Agent
from lab.jobs import torch_stacks
from lab.lab import Lab
from lab.tight_loop import TightLoop

SECONDS = 40
SETTLE_SECONDS = 10


def stall_between(earlier, later):
    stalled, watched = (
        later.total(name) - earlier.total(name)
        for name in ["stall_seconds_total", "trainer_seconds_total"]
    )
    return stalled / watched


def hold_to_a_third(name, lab, flags, begin_truth):
    """begin_truth() returns a function that gives the true stall since."""
    free = Agent(lab, NO_CEILING, *flags)
    time.sleep(WARM_UP_SECONDS)
    ceiling = Footprint.of(free, 10).cores / 3
    free.process.terminate()
    free.process.wait()

    agent = Agent(lab, f"--cpu.ceiling={ceiling}", *flags)
    time.sleep(SETTLE_SECONDS)
    earlier, truth = agent.scrape(), begin_truth()
    taken = Footprint.of(agent, SECONDS).cores
    later, true_stall = agent.scrape(), truth()
    stall = stall_between(earlier, later)
    shed = {labels["hooks"]: share for labels, share in later.select("detail_ratio") if share < 1}
    print(
        f"{name}: {3 * ceiling:.2%} of a core without a ceiling and {taken:.2%} under it; a stall"
        f" of {stall:.3f} for a true {true_stall:.3f}; ticks of {later.total('tick_seconds')} s,"
        f" and {shed}"
    )
    return [
        within("share of the ceiling", taken / ceiling, 1),
        within("error of the stall", abs(stall - true_stall), 0.02),
    ]


def bench_tight_loop(lab, name, **options):
    loop = TightLoop(lab, **options)

    def begin_truth():
        earlier = loop.reading()
        return lambda: loop.since(earlier).stall

    return hold_to_a_third(name, lab, [], begin_truth)


def bench_pytorch(lab):
    disk, wire = lab.disk(), Wire(lab, with_job=False)
    job = lab.job(data=disk.data)
    disk.slow_down(read_ms=6)
    wire.send_steadily(30_000)

    def begin_truth():
        start = time.time()
        return lambda: job.truth(job.trainers[0], "next", start, time.time())

    return hold_to_a_third(
        "PyTorch on a slow disk, beside sockperf", lab, lab.selectors([job]), begin_truth
    )


def bench_all():
    results = []
    for name, options in [
        ("a loop that only switches", {}),
        ("a loop that fetches, with a short step", {"gets": 50, "step_us": 200}),
    ]:
        with Lab() as lab:
            results += bench_tight_loop(lab, name, **options)
    with Lab(torch_stacks()[-1]) as lab:
        return results + bench_pytorch(lab)
