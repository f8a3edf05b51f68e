"""What counting block I/O costs: in BPF time, and in fio's time for each read."""

import json

from bench.rounds import agent_beside_a_job, compare, floor_of, hooks_of, pairs_of
from bench.rounds import per_event, print_added, unlimited
from lab.storage import LoopDisk
from lab.system import run

HOOK = "block_rq_complete"
READS = 40_000


def fio_on(disk):
    pattern = "--readonly --rw=randread --direct=1 --ioengine=libaio --iodepth=16".split()
    return ["fio", "--name=load", f"--filename={disk.device}", f"--io_size={READS * 4}k", *pattern]


def throttled_disk(lab):
    """With writeback throttling, as most disks have. The kernel then stamps each request."""
    disk = LoopDisk(lab, lab.dataset / "data")
    disk.tune("wbt_lat_usec", 2000)
    return disk


def bench_fio(lab):
    """Run this before the kernel's BPF statistics are on, since they slow every program."""
    command = [*fio_on(throttled_disk(lab)), "--output-format=json"]

    def nanoseconds():
        return 1e9 / json.loads(run(*command))["jobs"][0]["read"]["iops"]

    pairs = pairs_of(lab, nanoseconds, agent_beside_a_job(lab), "sched_switch", 20)
    print_added("a read of fio's", pairs)


def bench_block(lab, rounds):
    disk, agent = throttled_disk(lab), agent_beside_a_job(lab)
    hooks = hooks_of(lab, agent, "block_")

    def row(name, rounds, hooks, owners=(None,), warm_up=0, target=None):
        def load():
            for reader in [lab.spawn(fio_on(disk), cgroup) for cgroup in owners]:
                assert reader.wait() == 0
            return READS * len(owners)

        return compare(
            name,
            rounds,
            lambda: per_event(lab, unlimited(agent), "sched_switch", load, warm_up, hooks),
            "biolatency",
            lambda: per_event(lab, ["biolatency"], HOOK, load),
            lambda: floor_of(lab, hooks, load),
            target,
        )

    met = [
        row("block I/O", rounds, hooks, target=0.25),
        row("  with the switches that it causes", rounds, hooks_of(lab, agent), target=0.4),
    ]
    row("  from two cgroups at once", 5, hooks, owners=(None, lab.cgroup("second")))
    disk.tune("wbt_lat_usec", 0)
    row("  with writeback throttling off", 5, hooks | {"block_rq_issue"}, warm_up=1.1)
    return met
