"""How much slower the loops run that have the most to lose, by the wall clock."""

import json
import statistics
import time

from bench.footprint import within
from bench.network import Wire
from bench.rounds import SPELL_CYCLE_SECONDS, WARM_UP_SECONDS, agent_command, attached
from lab.agent import NO_CEILING
from lab.jobs import torch_stacks
from lab.lab import Lab
from lab.network import SERVER
from lab.tight_loop import TightLoop

OFF_SECONDS = 2


def slowdown(name, lab, rounds, agent, rate_over, most, or_within_noise=False):
    """Each run with the agent is compared with the mean of the runs without it on either side."""
    command = ["taskset", "-c", lab.two_cpus[-1], *agent]
    off, on = [rate_over(OFF_SECONDS)], []
    for _ in range(rounds):
        with attached(lab, command, "sched_switch"):
            rate_over(WARM_UP_SECONDS)
            on.append(rate_over(SPELL_CYCLE_SECONDS))
        off.append(rate_over(OFF_SECONDS))
    slower = [100 * (1 - 2 * rate / (a + b)) for rate, a, b in zip(on, off, off[1:])]
    noise = statistics.quantiles([100 * (1 - b / a) for a, b in zip(off, off[1:])])
    low, median, high = statistics.quantiles(slower)
    print(
        f"{name}: {statistics.median(off):.4g} a second, and {median:.1f}% fewer with the agent"
        f" (quartiles {low:.1f} to {high:.1f}; between runs without it, {noise[0]:.1f} to"
        f" {noise[2]:.1f})"
    )
    if or_within_noise:
        most = max(most, round(noise[2], 1))
    return most is None or within("percent slower", median, most)


def bench_tight_loop(lab, rounds, name, most, gets, flags):
    loop = TightLoop(lab, gets=gets)

    def rate_over(seconds):
        return loop.over(seconds).steps_per_second * (gets or 1)

    return [slowdown(name, lab, rounds, agent_command(lab, *flags), rate_over, most)]


def bench_iperf(lab, rounds):
    wire = Wire(lab)

    def rate_over(seconds):
        pinned = f"--affinity={lab.two_cpus[0]},{lab.two_cpus[0]}"
        report = json.loads(wire.run("iperf3", "-J", "-c", SERVER, pinned, f"--time={seconds}"))
        return report["end"]["sum_received"]["bits_per_second"] / 1e9

    return [slowdown("iperf3's gigabits", lab, rounds, wire.beside_a_job, rate_over, 3)]


def bench_pytorch(lab, rounds):
    """Its workers decode with no pause, so that any time taken from them costs steps."""
    job = lab.job(step_ms=5, batch=8, decode_ms=2, workers=1)

    def rate_over(seconds):
        start = time.time()
        time.sleep(seconds)
        return 1 / job.clock(job.trainers[0]).step_seconds(start, time.time())

    agent = agent_command(lab, *lab.selectors([job]))
    return [slowdown("PyTorch's steps", lab, rounds, agent, rate_over, 0.5, or_within_noise=True)]


def bench_all(rounds):
    """Run this before the kernel's BPF statistics are on, since they slow every program."""
    results = []
    for name, most, gets, flags in [
        ("round trips", 7, 0, []),
        ("  with a ceiling of 5%", None, 0, ["--cpu.ceiling=5%"]),
        ("requests of 20 kB", 8, 50, []),
        ("  with no ceiling", None, 50, [NO_CEILING]),
    ]:
        with Lab() as lab:
            results += bench_tight_loop(lab, rounds, name, most, gets, flags)
    with Lab() as lab:
        results += bench_iperf(lab, rounds)
    with Lab(torch_stacks()[-1]) as lab:
        return results + bench_pytorch(lab, rounds)
