"""What sampling Python's stacks costs, beside py-spy at the same rate."""

import os
import statistics
import time

from bench import meter
from bench.footprint import within
from bench.rounds import WARM_UP_SECONDS, agent_command, attached
from lab.system import CACHE, end_family

PY_SPY = CACHE / "conda-py-spy/bin/py-spy"
# The agent's rate for a trainer that runs while its job is stalled.
SAMPLES_PER_SECOND = 97
SECONDS = 5


def cores_of(pid):
    def spent():
        return meter.cpu_nanoseconds(pid) + meter.bpf_nanoseconds(pid)

    before, start = spent(), time.monotonic_ns()
    time.sleep(SECONDS)
    return (spent() - before) / (time.monotonic_ns() - start)


def bench_stacks(lab, rounds):
    """The trainer decodes for itself, so it is always running and always stalled."""
    job = lab.job(workers=0, step="spin", step_ms=20, batch=8, decode_ms=3)
    agent = agent_command(lab, *lab.selectors([job]))

    def agents(*flags):
        with attached(lab, [*agent, *flags], "sched_switch") as pid:
            time.sleep(WARM_UP_SECONDS)
            return cores_of(pid)

    def py_spys():
        options = ["--nonblocking", f"--rate={SAMPLES_PER_SECOND}", f"--output={os.devnull}"]
        process = lab.spawn(
            [PY_SPY, "record", "--format=raw", *options, f"--pid={job.trainers[0]}"]
        )
        time.sleep(1)
        cores = cores_of(process.pid)
        end_family(process)
        return cores

    rows = [(agents() - agents("--no-collector.python"), py_spys()) for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*rows))
    ratios = [added / peer for added, peer in rows]
    print(
        f"\nstacks add {ours:.2%} of a core, and py-spy takes {theirs:.2%}"
        f" (ratios from {min(ratios):.2f} to {max(ratios):.2f})"
    )
    return [within("of py-spy's CPU", statistics.median(ratios), 0.25)]
