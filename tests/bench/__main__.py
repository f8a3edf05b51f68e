"""Overhead beside Debian's libbpf-tools and bpftrace, as ratios from one run."""

import argparse
import os
import sys

from bench import block, busy_job, cluster, devices, footprint, meter, network, recordings
from bench import ceiling, shared_node, stacks, switches, worst_cases
from lab.jobs import torch_stacks
from lab.lab import Lab
from lab.system import enter_private_namespaces

PARTS = ["latency", "block", "switches", "packets", "agent", "ports", "devices", "recordings"]
PARTS += ["fleet", "bill", "extras", "job", "scale", "cpus", "neighbours", "commands"]
PARTS += ["worst", "ceiling", "stacks"]
ONLY_IF_ASKED = ["history"]  # it takes an hour


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument(
        "--only", choices=PARTS + ONLY_IF_ASKED, action="append", help="run only this part"
    )
    options = parser.parse_args()
    rounds, parts, results = options.rounds, options.only or PARTS, []
    enter_private_namespaces()
    print(f"on {os.cpu_count()} CPUs: {meter.cpu_name()}")
    if "worst" in parts:
        results += worst_cases.bench_all(rounds)
    if "latency" in parts:
        with Lab() as lab:
            results += network.bench_latency(network.Wire(lab))
        with Lab() as lab:
            block.bench_fio(lab)
    if "cpus" in parts:
        results += footprint.bench_many_cpus()
    if "ports" in parts:
        with Lab() as lab:
            results += devices.bench_ports(lab)
    if "commands" in parts:
        for kind, number in [("infiniband", 8), ("roce", 8), ("efa", 32)]:
            with Lab() as lab:
                results += devices.bench_commands(lab, kind, number)
    if "devices" in parts:
        with Lab() as lab:
            devices.bench_uprobes(lab, rounds)
    if "recordings" in parts:
        with Lab(torch_stacks()[-1]) as lab:
            results += recordings.bench_recordings(lab)
    if "fleet" in parts:
        with Lab() as lab:
            results += cluster.bench_fleet(lab)
    if "bill" in parts:
        with Lab() as lab:
            results += cluster.bench_bill(lab)
    if "extras" in parts:
        with Lab() as lab:
            cluster.bench_extras(lab)
    if "neighbours" in parts:
        for kind, number in shared_node.CROWDS:
            with Lab() as lab:
                results += shared_node.bench_crowd(lab, kind, number)
        with Lab() as lab:
            results += shared_node.bench_sweep(lab)
    if "history" in parts:
        with Lab() as lab:
            results += shared_node.bench_history(lab)
    meter.enable_run_time_statistics()

    if {"block", "switches", "packets"} & set(parts):
        print("BPF time for each event: medians, then the median ratio and its range")
    if "block" in parts:
        with Lab() as lab:
            results += block.bench_block(lab, rounds)
    if "switches" in parts:
        with Lab() as lab:
            results += switches.bench_switches(lab, rounds)
    if "packets" in parts:
        with Lab() as lab:
            results += network.bench_packets(network.Wire(lab), rounds)
    if "agent" in parts:
        with Lab(torch_stacks()[-1]) as lab:
            results += footprint.bench_one_job(lab, rounds)
    if "job" in parts:
        with Lab(torch_stacks()[-1]) as lab:
            results += busy_job.bench_busy_job(lab, rounds)
    if "stacks" in parts:
        with Lab(torch_stacks()[-1]) as lab:
            results += stacks.bench_stacks(lab, rounds)
    if "ceiling" in parts:
        results += ceiling.bench_all()
    if "scale" in parts:
        with Lab() as lab:
            usual = footprint.footprint_at(lab, 1, rounds)
        with Lab() as lab:
            results += footprint.compare_sizes(usual, footprint.footprint_at(lab, 10, rounds))
    print(f"\n{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


main()
