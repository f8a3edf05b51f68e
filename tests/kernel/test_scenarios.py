"""Every scenario once, live. tests/replay checks the model on recordings of the same cases."""

import pytest

from lab import runner
from lab.jobs import STACKS

pytestmark = pytest.mark.alone

# A replay cannot show that the kernel is still read rightly. So the quick set has one case for
# each way of reading it.
QUICK = {
    "slow_disk": "block requests, and discovery by a thread's name",
    "found_by_gpu": "discovery by an open device, and a trainer that reads for itself",
    "fork_each_epoch": "following forks and exits",
    "checkpoint": "writes and syncs",
    "neighbour": "the owners of block requests",
    "io_limit": "a cgroup's I/O limit",
    "parent_quota": "a cgroup's CPU quota",
    "cpu_hogs": "waits on a run queue",
    "memory_limit": "page faults and reclaim",
    "slow_metadata": "path walks and FUSE requests",
    "stopped_server": "waits and connections that began before whystall looked",
    "slow_server_tls": "TCP's time to first byte, and probes",
    "slight_loss_cubic": "gaps in a TCP stream",
    "host_queue": "a packet's time in a queue",
    "gpu_slow_copy": "uprobes and NVML",
}


@pytest.mark.parametrize(
    "case",
    [
        *(pytest.param(case, marks=pytest.mark.quick) for case in QUICK),
        *(case for case in runner.CASES if case not in QUICK),
    ],
)
def test_scenario(lab, case):
    name, stack = runner.CASES[case]
    lab.stack = STACKS[stack]
    runner.run_scenario(name, lab)
