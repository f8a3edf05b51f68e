"""Each kernel's verifier is different, so each must be shown every program."""

import json
import os
import re

import pytest

from lab.agent import NO_COLLECTORS, Agent
from lab.system import BUILD, ROOT, run, wait_for

# The only hooks whose programs a kernel is not shown.
NOT_USED = {
    # It has none of these tracepoints.
    "6.1": {
        "fuse_request_send",
        "fuse_request_end",
        "io_uring_submit_req",
        "sk_data_ready",
        "sock_recv_length",
    },
    # It has the last three, for which these stand in.
    "6.12": {"consume_skb", "io_uring_submit_sqe"},
}
# test_packets.py loads this one, by hiding the kernel's reason for a queue's drops.
ONLY_BEFORE_6_1 = {"note_cut_up"}


def built_programs():
    """The hook of each program in the built objects, by the program's name."""
    sources = (ROOT / "bpf").glob("*.bpf.c")
    objects = [BUILD / "bpf" / source.name.replace(".bpf.c", ".o") for source in sources]
    symbols = run("objdump", "--syms", *objects)
    found = re.findall(r" g +F (\S+)\t\w+ (\w+)$", symbols, re.M)
    return {name: os.path.basename(section) for section, name in found if section != ".text"}


def loaded_programs():
    return {program.get("name") for program in json.loads(run("bpftool", "--json", "prog"))}


@pytest.mark.quick
def test_the_agent_loads_every_program(lab, nfs_module):
    built, series = built_programs(), re.match(r"\d+\.\d+", os.uname().release)[0]
    assert {"sched_switch", "rpc_stats_latency", "uprobe", *NOT_USED[series]} <= {*built.values()}
    wait_for(lambda: not built.keys() & loaded_programs(), "an earlier test's programs to go")
    agent = Agent(lab, "--collector.cuda")
    agent.wait_for(lambda s: s.total("collector_up", collector="nfs"), "the NFS collector")
    # Without stacks, two other programs take the scheduler's hooks.
    others = [flag for flag in NO_COLLECTORS if "sched" not in flag]
    plain = Agent(lab, "--no-collector.python", *others)
    left_out = built.keys() - loaded_programs()
    print(f"Linux {series} took {len(built) - len(left_out)} of {len(built)} programs")
    unused = {name for name, hook in built.items() if hook in NOT_USED[series]}
    assert left_out == unused | ONLY_BEFORE_6_1
    for one in [agent, plain]:
        one.process.terminate()
        assert one.process.wait(20) == 0
