"""Overhead beside Debian's libbpf-tools, as ratios from one run."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time

from bench import meter
from lab.agent import Agent, tracepoints
from lab.jobs import torch_stacks
from lab.lab import Lab
from lab.storage import LoopDisk
from lab.system import BUILD, WHYSTALL, end_family, enter_private_namespaces, wait_for

IOS = 40_000
PINGS = 50_000


@contextlib.contextmanager
def attached(lab, command, hook):
    process = lab.spawn(command)
    wait_for(lambda: hook in tracepoints(process.pid), f"{command[0]} to attach", 30)
    time.sleep(0.3)
    yield process.pid
    end_family(process)


def per_event(lab, command, hook, load, warm_up=0):
    """BPF nanoseconds for each event that load() makes and counts."""
    with attached(lab, command, hook) as pid:
        load()
        time.sleep(warm_up)
        before = meter.bpf_nanoseconds(pid)
        events = load()
        return (meter.bpf_nanoseconds(pid) - before) / events


def compare(name, rounds, ours, peer_name, peer, target=None):
    pairs = [(ours(), peer()) for _ in range(rounds)]  # interleaved, since the machine drifts
    our_ns, peer_ns = (statistics.median(side) for side in zip(*pairs))
    ratios = [a / b for a, b in pairs]
    met = target is None or our_ns / peer_ns <= target
    verdict = "" if target is None else f"  {'within' if met else 'MISSES'} {target:.2f}"
    print(
        f"{name:42}{our_ns:5.0f} ns  {peer_name:11}{peer_ns:5.0f} ns  {our_ns / peer_ns:.2f}"
        f" ({min(ratios):.2f} to {max(ratios):.2f}){verdict}",
        flush=True,
    )
    return met


def agent_command(*flags):
    return [WHYSTALL, "agent", "--web.listen-address=127.0.0.1:0", *flags]


def bench_block(lab, rounds):
    disk = LoopDisk(lab, lab.dataset / "data")

    owners = [None]

    def load():
        command = [
            "fio",
            "--name=load",
            f"--filename={disk.device}",
            "--readonly",
            "--rw=randread",
            "--direct=1",
            "--ioengine=libaio",
            "--iodepth=16",
            f"--io_size={IOS * 4}k",
        ]
        for reader in [lab.spawn(command, cgroup) for cgroup in owners]:
            assert reader.wait() == 0
        return IOS * len(owners)

    def row(name, command, warm_up=0, target=None):
        return compare(
            name,
            rounds,
            lambda: per_event(lab, command, "block_rq_complete", load, warm_up),
            "biolatency",
            lambda: per_event(lab, ["biolatency"], "block_rq_complete", load),
            target,
        )

    disk.tune("wbt_lat_usec", 2000)
    met = row("block I/O", agent_command(), target=1 / 3)
    owners.append(lab.cgroup("second"))
    row("  from two cgroups at once", agent_command())
    owners.pop()
    disk.tune("wbt_lat_usec", 0)
    row("  with writeback throttling off", agent_command(), warm_up=1.1)
    return [met]


def bench_switches(lab, rounds):
    pingpong = lab.spawn(
        ["taskset", "-c", lab.two_cpus[0], BUILD / "pingpong"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    other = lab.spawn(["sleep", "infinity"])  # with nothing to watch, the hooks would be off

    def load():
        os.write(pingpong.stdin.fileno(), b"%d\n" % PINGS)
        return int(pingpong.stdout.readline())

    def cost(command):
        return lambda: per_event(lab, command, "sched_switch", load)

    return [
        compare(
            "context switch, task not watched",
            rounds,
            cost(agent_command(f"--pid={other.pid}")),
            "runqlat",
            cost(["runqlat"]),
            1 / 2,
        ),
        compare(
            "context switch, task watched",
            rounds,
            cost(agent_command(f"--pid={pingpong.pid}")),
            "offcputime",
            cost(["offcputime", "-p", pingpong.pid]),
            1 / 2,
        ),
    ]


def bench_agent(lab, seconds=30):
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.slow_down(read_ms=6)  # a stalled job, so that every hook is attached
    agent = Agent(lab, *lab.selectors([job]))
    pid = agent.process.pid
    agent.wait_for(
        lambda s: s.select("verdict") and "block_bio_queue" in tracepoints(pid), "a stall"
    )

    cpu, bpf, start = meter.cpu_nanoseconds(pid), meter.bpf_nanoseconds(pid), time.monotonic_ns()
    for _ in range(seconds // 5):
        time.sleep(5)
        agent.scrape()
    elapsed = time.monotonic_ns() - start
    cpu, bpf = (meter.cpu_nanoseconds(pid) - cpu) / elapsed, (
        meter.bpf_nanoseconds(pid) - bpf
    ) / elapsed
    resident, kernel = meter.resident_bytes(pid) / 2**20, meter.kernel_bytes(pid) / 2**20
    hooks = sorted(tracepoints(pid))
    on_calls = [name for name in hooks if name.startswith("sys_")]

    print(f"\nwatching a stalled PyTorch job for {seconds} s, scraped every 5 s")
    print(f"  CPU     {cpu:.2%} of a core, and {bpf:.2%} in BPF (target: 1% together)")
    print(
        f"  memory  {resident:.1f} MiB resident, and {kernel:.1f} MiB of maps and programs"
        " (target: 48 together)"
    )
    print(f"  hooks   {', '.join(hooks)}; {len(on_calls)} on system calls")
    return [cpu + bpf < 0.01, resident + kernel < 48, not on_calls]


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args().rounds
    enter_private_namespaces()
    meter.enable_run_time_statistics()

    print(f"BPF time for each event: medians of {rounds} rounds, their ratio, and its range")
    with Lab() as lab:
        results = bench_block(lab, rounds) + bench_switches(lab, rounds)
    with Lab(torch_stacks()[-1]) as lab:
        results += bench_agent(lab)
    print(f"\n{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


main()
