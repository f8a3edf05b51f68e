"""Each way of using AIO and io_uring waits on the right mount, in the right direction."""

import collections
import json
import subprocess
import time

import pytest

from lab.agent import Agent, tracepoints
from lab.btf import hide_from_btf
from lab.jobs import NAMED, WORKLOAD
from lab.system import IS_GUEST, as_user

pytestmark = pytest.mark.alone

DELAY_MS = 150 if IS_GUEST else 20
SECONDS = 2 if IS_GUEST else 0.6
AIO, RING = "--ioengine=libaio --direct=1", "--ioengine=io_uring --direct=1"
# fio's options, and whether a guest tries them too.
WAYS = {
    f"{AIO} --iodepth=1": True,
    f"{AIO} --iodepth=4 --iodepth_batch_complete_min=4": False,
    "--ioengine=libaio --invalidate=1": False,  # buffered, so it sleeps in io_submit
    f"{RING} --iodepth=4": True,
    f"{RING} --iodepth=48": False,
    f"{RING} --nonvectored=0 --fixedbufs": False,
    f"{RING} --nonvectored=0 --iodepth=4 --iodepth_batch_complete_min=4": False,
    f"{RING} --registerfiles --force_async=1": True,
    "--ioengine=io_uring --invalidate=1": False,
}


class Waits:
    """What a running agent counts, in seconds by mount and operation."""

    def __init__(self, lab):
        self.agent = Agent(lab)

    def settled(self):
        time.sleep(1.2)  # a tick
        totals = collections.Counter()
        for labels, seconds in self.agent.scrape().select("fs_wait_seconds_sum"):
            totals[labels["mountpoint"], labels["op"]] += seconds
        return totals


@pytest.fixture
def watched_shell(lab):
    """Returns a function that runs a command as a child of a job, and one that gives its waits."""
    waits = Waits(lab)
    script = f"printf {bytes.fromhex(NAMED).decode()} >/proc/$$/comm"
    script += "; while read -r command; do $command; echo; echo .; done"
    shell = lab.spawn(
        ["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    waits.agent.wait_for(lambda s: s.select("trainer_seconds_total"), "the shell to be watched")

    def run_in_job(command):
        print(command, file=shell.stdin, flush=True)
        return "".join(iter(shell.stdout.readline, ".\n"))

    return run_in_job, waits


@pytest.mark.guest_too
@pytest.mark.parametrize("direction", ["read", "write"])
def test_fio_waits_on_its_own_mount(lab, watched_shell, direction):
    run_in_job, waits = watched_shell
    mount, disk = lab.mount(), lab.disk()
    places = [(mount.path, mount.path / "data"), (disk.path, disk.data)]
    before, misses = waits.settled(), []
    for way in [way for way, in_guest in WAYS.items() if in_guest or not IS_GUEST]:
        expected = {}
        for storage in [mount, disk]:
            storage.slow_down(read_ms=DELAY_MS, write_ms=DELAY_MS)
        for path, file in places:
            if direction == "write" and "--direct" not in way and path == disk.path:
                continue  # the page cache takes those
            options = f"--rw=rand{direction} --bs=64k --runtime={int(SECONDS * 1000)}ms {way}"
            done = run_in_job(f"fio --name=load --filename={file} --output-format=json {options}")
            expected[str(path), direction] = (
                json.loads(done)["jobs"][0][direction]["runtime"] / 1000
            )
        after = waits.settled()
        found, before = after - before, after
        print(way, expected, dict(found))
        for key in {*expected, *found}:
            if found[key] != pytest.approx(expected.get(key, 0), rel=0.25, abs=0.15 * SECONDS):
                misses.append((way, key, found[key], expected.get(key, 0)))
    assert not misses


# The files are open twice, as after a fork, so their counts of references tell nothing.
AIO_SCRIPT = """
import mmap, os, sys
sys.path.insert(0, "{workload}")
from async_io import Aio, Request, address_of
queue, memory, iocbs = Aio(), mmap.mmap(-1, 1 << 16), []
def request(operation, path):
    file = os.dup(os.open(path, os.O_RDWR | os.O_DIRECT))
    return Request(operation, file, address_of(memory), len(memory), 0)
first, second = request("read", "{first}"), request("{operation}", "{second}")
for _ in range(20):
    for _ in range(5):
        queue.run([first] * 8)
    iocbs.append(queue.iocbs)
    queue.iocbs = bytearray(len(queue.iocbs))
    queue.run([second])
"""


@pytest.mark.parametrize("operation", ["read", "write"])
def test_stale_iocbs_do_not_blame_a_fast_read(lab, watched_shell, operation):
    """Each slow request has a new iocb, and follows forty fast reads in the same context."""
    run_in_job, waits = watched_shell
    fast = lab.disk()
    slow = lab.disk() if operation == "read" else fast
    slow.slow_down(**{f"{operation}_ms": 50})
    script = lab.directory / "script.py"
    script.write_text(
        AIO_SCRIPT.format(workload=WORKLOAD, first=fast.data, operation=operation, second=slow.data)
    )
    started = time.monotonic()
    run_in_job(f"/usr/bin/python3 {script}")
    assert time.monotonic() - started > 20 * 0.05
    assert waits.settled()[str(fast.path), "read"] < 0.3


def test_a_timer_in_a_ring_that_also_reads_is_no_read(lab):
    mount = lab.mount()
    job = lab.job(access="queue", queue="ring", data=mount.path / "data", timer_ms=2 * DELAY_MS)
    found = lab.expect(job, None, seconds=2).job
    assert found["stall_ratio"] > 0.5
    assert found["hops"]["endpoint"] < 0.1 * found["observed_seconds"]


def test_a_ring_that_the_kernel_polls_names_its_mount(lab):
    mount = lab.mount()
    job = lab.job(access="queue", queue="polled_ring", data=mount.path / "data")
    mount.slow_down(read_ms=DELAY_MS)
    lab.expect(job, "endpoint_saturation/slow_filesystem", subject=mount.path, seconds=2)


def test_a_kernel_without_either_needs_no_more_privilege(lab):
    """A program that names an absent type would need CAP_SYS_ADMIN."""
    hide_from_btf(lab, "io_uring", "io_kiocb", "io_ring_ctx", "io_rw", "kioctx")
    disk = lab.disk()
    disk.slow_down(read_ms=12)
    lab.job(data=disk.data, name_hex=NAMED)
    state = lab.new_directory("state")
    state.chmod(0o777)
    agent = Agent(
        lab,
        f"--control.socket={state}/socket",
        state=state,
        prefix=as_user(4242, "BPF", "PERFMON"),
        program=lab.public_binary(),
    )
    agent.wait_for(lambda s: s.select("verdict", reason="slow_device"), "the verdict")
    attached = tracepoints(agent.process.pid)
    assert "sched_switch" in attached and not [name for name in attached if "io_uring" in name]
