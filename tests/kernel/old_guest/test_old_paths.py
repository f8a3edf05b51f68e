"""Debian has no Linux 5.15, and whystall does not run on 5.10. But the updates of 5.10 took their
io_uring from 5.15, and its queues drop packets in the same way, so those two paths are run here."""

import collections
import ctypes
import json
import os
import subprocess

import pytest

from lab.jobs import WORKLOAD
from lab.network import SERVER, TRAFFIC, Network
from lab.system import BUILD, WHYSTALL, run

READ, WRITE, OTHER = 0, 4, 14  # of ws_wait_kind
DROPPED_BY_QUEUE = 0xFFFF


@pytest.fixture
def entries_of(lab):
    """Attaches the programs, and returns a function that reads one of their maps."""
    libbpf = ctypes.CDLL("libbpf.so.1")

    def made_by(function, *arguments):
        call = libbpf[function]
        call.restype = ctypes.c_void_p
        return ctypes.c_void_p(call(*arguments))

    built = made_by("bpf_object__open", bytes(BUILD / "old_paths.o"))
    lab.cleanup.callback(libbpf.bpf_object__close, built)
    assert libbpf.bpf_object__load(built) == 0
    program = None
    while program := made_by("bpf_object__next_program", built, program):
        assert (link := made_by("bpf_program__attach", program))
        lab.cleanup.callback(libbpf.bpf_link__destroy, link)

    def read(name):
        dump = json.loads(run("bpftool", "--json", "map", "dump", "name", name))
        return [(one["formatted"]["key"], one["formatted"]["value"]) for one in dump]

    return read


def test_whystall_says_which_kernel_it_needs():
    done = subprocess.run([WHYSTALL, "doctor", "--json"], capture_output=True, text=True)
    [sched] = [one for one in json.loads(done.stdout)["collectors"] if one["name"] == "sched"]
    assert sched["state"] == "unsupported" and "Linux 5.15 or later" in json.dumps(sched)


def test_a_queues_drops_are_told_from_a_firewalls(lab, entries_of):
    network = Network(lab)
    network.client.shell("tc qdisc add dev eth0 root tbf rate 20kbit burst 2k limit 2000")
    network.server.shell(
        "nft 'add table ip lab; add chain ip lab in { type filter hook input priority 0; };"
        " add rule ip lab in udp dport 7000 drop'"
    )
    run(*network.client.prefix, *TRAFFIC, "send", "udp", SERVER, 7000, 200, 100, 200)

    dropped = json.loads(network.client.shell("tc -s -j qdisc show dev eth0"))[0]["drops"]
    by_reason = collections.defaultdict(collections.Counter)
    for key, packets in entries_of("drops"):
        by_reason[key["reason"]][key["netns"], key["interface"]] += packets
    client, server = (
        os.stat(f"/proc/{host.pid}/ns/net").st_ino for host in [network.client, network.server]
    )
    assert dropped > 100 and by_reason[DROPPED_BY_QUEUE] == {(client, "eth0"): dropped}
    assert by_reason[0][server, "eth0"] >= 10


def test_a_rings_sleeps_are_for_its_files_only_while_it_has_some(lab, entries_of):
    mount = lab.mount()
    mount.slow_down(read_ms=200, write_ms=400)
    script = f"""
import mmap, os, struct
from async_io import Request, Ring, address_of
ring, memory = Ring(), mmap.mmap(-1, 4096)
file = os.open("{mount.path}/data", os.O_RDWR | os.O_DIRECT)
pause = bytearray(struct.pack("qq", 0, 600_000_000))
for _ in range(3):
    ring.run([Request("read", file, address_of(memory), 4096, 0)] * 2)
    ring.run([Request("write", file, address_of(memory), 4096, 0)])
    ring.run([Request("timer", -1, address_of(pause), 1, 0)])
"""
    run("/usr/bin/python3", "-c", script, cwd=WORKLOAD)

    number = mount.path.stat().st_dev
    filesystem = os.major(number) << 20 | os.minor(number)
    slept = {(key["filesystem"], key["kind"]): ns / 1e9 for key, ns in entries_of("sleeps")}
    planted = {(filesystem, READ): 0.6, (filesystem, WRITE): 1.2, (0, OTHER): 1.8}
    assert slept == pytest.approx(planted, rel=0.3)
