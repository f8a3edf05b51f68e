"""Overhead beside Debian's libbpf-tools and bpftrace, as ratios from one run."""

import argparse
import os
import subprocess
import sys
import time

from bench import meter, network
from bench.rounds import agent_command, compare, per_event
from lab.agent import Agent, tracepoints
from lab.jobs import torch_stacks
from lab.lab import Lab
from lab.storage import LoopDisk
from lab.system import BUILD, enter_private_namespaces

PARTS = ["latency", "block", "switches", "packets", "agent"]
IOS = 40_000
PINGS = 50_000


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
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    options = parser.parse_args()
    rounds, parts, results = options.rounds, options.only or PARTS, []
    enter_private_namespaces()
    if "latency" in parts:
        with Lab() as lab:
            results += network.bench_latency(network.Wire(lab))
    meter.enable_run_time_statistics()

    if {"block", "switches", "packets"} & set(parts):
        print(f"BPF time for each event: medians of {rounds} rounds, their ratio, and its range")
    with Lab() as lab:
        if "block" in parts:
            results += bench_block(lab, rounds)
        if "switches" in parts:
            results += bench_switches(lab, rounds)
        if "packets" in parts:
            results += network.bench_packets(network.Wire(lab), rounds)
    if "agent" in parts:
        with Lab(torch_stacks()[-1]) as lab:
            results += bench_agent(lab)
    print(f"\n{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


main()
