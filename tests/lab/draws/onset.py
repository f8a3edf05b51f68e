"""How soon after a stall begins a running agent's verdict is right."""

import statistics
import time

from lab.agent import Agent
from lab.draws.draw import SURELY_STALLED, own_loss
from lab.draws.faults import FAULTS
from lab.lab import Lab

VERDICT_WINDOW_SECONDS = 10
PATIENCE_SECONDS = 15
TARGET_SECONDS = 3
THERE_FROM_THE_START = {"cpu_bound"}


def beginning_of_stall(job, planted, end, own_cpu):
    """The first tenth of a second in which the loop waits much. Prefetch delays it."""
    tenths = (planted + n / 10 for n in range(int(10 * (end - planted))))
    return next((at for at in tenths if own_loss(job, at, at + 0.1, own_cpu) > SURELY_STALLED), end)


def delay_in(draw):
    """Returns the seconds from the stall to its verdict, and the share that was lost."""
    [name] = draw.stalls
    with Lab(draw.shape.stack) as lab:
        job, plant = draw.prepare(lab, [name])
        agent = Agent(lab, *lab.selectors([job]), *draw.flags)
        time.sleep(VERDICT_WINDOW_SECONDS)
        plant()
        planted = time.time()
        while time.time() - planted < PATIENCE_SECONDS:
            if agent.scrape().select("verdict", reason=name):
                break
            time.sleep(0.1)
        told = time.time()
        time.sleep(2)
        begun = beginning_of_stall(job, planted, told, draw.reads_stacks)
        return told - begun, own_loss(job, begun, time.time(), draw.reads_stacks)


def run_onsets(draws):
    """Times the verdict of each draw that has a single fault and stalls on it."""
    delays = []
    print(" seed  loss delay")
    for draw in draws:
        if len(draw.stalls) != 1 or THERE_FROM_THE_START & draw.stalls.keys():
            continue
        delay, loss = delay_in(draw)
        if loss > SURELY_STALLED:
            delays.append(delay)
            verdict = FAULTS[next(iter(draw.stalls))].verdict
            print(f"{draw.seed:5}{loss:6.2f}{delay:6.1f}  {verdict}; {draw.shape}", flush=True)
    if not delays:
        print("none of these draws stalls on one fault")
        return False
    in_time = sum(delay <= TARGET_SECONDS for delay in delays)
    print(
        f"\nmedian {statistics.median(delays):.1f} s, worst {max(delays):.1f} s;"
        f" {in_time} of {len(delays)} within {TARGET_SECONDS} s"
    )
    return in_time == len(delays)
