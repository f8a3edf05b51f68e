"""What watching GPUs and RDMA ports costs. Stand-ins answer, so a driver's own time is left out."""

import statistics
import subprocess
import time

from bench import meter
from bench.footprint import within
from lab.agent import NO_COLLECTORS, Agent
from lab.rdma import IDLE_AFTER_START, Cards, CountingCards
from lab.system import end_family

CALLER = """
import ctypes, sys, time
sync = ctypes.CDLL("libcudart.so.13").cudaStreamSynchronize
for _ in sys.stdin:
    start = time.perf_counter_ns()
    for _ in range(50_000):
        sync(None)
    print((time.perf_counter_ns() - start) / 50_000, flush=True)
"""


def cpu_share(agent, seconds=20):
    used, start = meter.cpu_nanoseconds(agent.process.pid), time.monotonic_ns()
    for _ in range(seconds // 5):
        time.sleep(5)
        agent.scrape()
    return (meter.cpu_nanoseconds(agent.process.pid) - used) / (time.monotonic_ns() - start)


def bench_ports(lab):
    names = [f"mlx5_{number}" for number in range(8)]
    cards = Cards(lab, *names)
    shares = []
    for flags, rate in [([], 0), ([cards.flag], 0), ([cards.flag], 20e9)]:
        for name in names:
            cards.set_rates(name, rate)
        agent = Agent(lab, *flags)
        time.sleep(IDLE_AFTER_START)
        shares.append(cpu_share(agent, seconds=60))
        end_family(agent.process)
    print("\nthe agent's share of a core with no job")
    print("  no RDMA port {:.2%}, eight idle ones {:.2%}, eight busy ones {:.2%}".format(*shares))
    return [within("what eight idle ports add, in % of a core", 100 * (shares[1] - shares[0]), 0.2)]


def bench_commands(lab, kind, number):
    names = [f"{kind}{each}" for each in range(number)]
    cards = CountingCards(lab, *names, kind=kind)
    agent = Agent(lab, *NO_COLLECTORS, cards.flag, variables=cards.variables)
    print(f"\nfirmware commands for {number} {kind} ports", flush=True)
    time.sleep(IDLE_AFTER_START)
    idle = cards.count_for(60)
    for name in names:
        cards.set_rates(name, 10e9)
    time.sleep(3)
    busy = cards.count_for(10)
    end_family(agent.process)
    print(f"  a second: {idle.mean:.0f} when idle, and {busy.mean:.0f} when busy")
    return [within("in the worst idle second", idle.worst_second, 100)]


def bench_uprobes(lab, rounds):
    lab.gpu()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    caller = lab.spawn(["/usr/bin/python3", "-c", CALLER], **pipes)

    def nanoseconds():
        caller.stdin.write(b"\n")
        return float(caller.stdout.readline())

    bare = statistics.median(nanoseconds() for _ in range(rounds))
    agent = Agent(lab, "--collector.cuda", f"--pid={caller.pid}")
    agent.wait_for(lambda s: nanoseconds() and s.select("cuda_calls_total"), "the probes")
    added = [(nanoseconds() - bare) / 1000 for _ in range(rounds)]
    print(
        f"\na CUDA call probed in the runtime and in the driver: {statistics.median(added):.1f} us"
        f" more ({min(added):.1f} to {max(added):.1f})"
    )
