"""Storage that can be made slow: a FUSE mount, and a disk on top of one."""

import contextlib
import fcntl
import os
import pathlib
import re
import signal
import struct
import subprocess

from lab.system import BPFTRACE, BUILD, run, wait_for

DATA_BYTES = 64 << 20
LOOP_CTL_ADD, LOOP_CTL_REMOVE = 0x4C80, 0x4C81


def make_dataset(directory):
    """One large file, and a directory of small ones."""
    (directory / "files").mkdir(parents=True)
    directory.chmod(0o755)
    block = os.urandom(64 << 10)
    (directory / "data").write_bytes(block * (DATA_BYTES // len(block)))
    for number in range(64):
        (directory / "files" / str(number)).write_bytes(block)
    return directory


def make_filesystem(lab, target, size="160M"):
    """ext4, with the dataset in it."""
    options = "-q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0".split()
    run("mkfs.ext4", *options, "-d", lab.dataset, target, size)
    return target


def make_image(lab):
    return make_filesystem(lab, lab.new_directory("image") / "disk")


def witness_completions(lab, disk, condition="1"):
    """Returns a function that gives bpftrace's count of the disk's completions since now.

    A kernel may keep a few completions from every BPF program, and still count them in diskstats.
    So an exact count of whystall's lies between this one and that.
    """
    number = os.stat(disk.device).st_rdev
    ours = f"args->dev == {os.major(number) << 20 | os.minor(number)} && {condition}"
    script = f"tracepoint:block:block_rq_complete /{ours}/ {{ @seen = count(); }}"
    script += ' interval:ms:200 { printf("attached\\n"); }'
    tracer = lab.spawn([*BPFTRACE, "-q", "-B", "line", "-e", script], stdout=subprocess.PIPE)
    assert tracer.stdout.readline() == b"attached\n"

    def count():
        tracer.send_signal(signal.SIGINT)
        return int(re.search(rb"@seen: (\d+)", tracer.communicate(timeout=30)[0])[1])

    return count


class SlowMount:
    def __init__(self, lab, backing, mode="direct", serial=False, variables=None):
        self.lab = lab
        self.path = lab.new_directory("fuse")
        self.control = self.path.with_suffix(".delays")
        self.control.touch()
        self.slow_down()
        self.daemon = lab.spawn(
            [
                BUILD / "slowfs",
                backing,
                self.control,
                mode,
                self.path,
                "-f",
                "-oallow_other",
                *(["-s"] if serial else []),
            ],
            variables=variables,
        )
        wait_for(self.path.is_mount, "the FUSE mount", 20)
        lab.cleanup.callback(run, "umount", "--lazy", self.path)
        # Whatever still waits on the mount must be able to end.
        lab.first_cleanup.callback(self.recover)

    def slow_down(self, read_ms=0, write_ms=0, getattr_ms=0, tail_every=0, tail_ms=0, fail=False):
        values = [
            read_ms * 1000,
            write_ms * 1000,
            getattr_ms * 1000,
            tail_every,
            tail_ms * 1000,
            fail,
        ]
        with self.control.open("r+b") as file:
            file.write(struct.pack("6I", *map(int, values)))

    def freeze(self):
        self.daemon.send_signal(signal.SIGSTOP)

    def recover(self):
        self.slow_down()
        self.daemon.send_signal(signal.SIGCONT)


def remove_loop_device(name):
    """Idle devices would pile up, and cost every later agent time. Another test may have it."""
    with open("/dev/loop-control") as control, contextlib.suppress(OSError):
        fcntl.ioctl(control, LOOP_CTL_REMOVE, int(name.removeprefix("loop")))


class LoopDisk:
    """A loop device over `image`. Its queue settings outlive it, so they are put back."""

    def __init__(self, lab, image, *options):
        self.cleanup = lab.cleanup
        existing = os.listdir("/sys/block")
        self.device = run("losetup", "--find", "--show", *options, image).strip()
        self.name = pathlib.Path(self.device).name
        if self.name not in existing:
            self.cleanup.callback(remove_loop_device, self.name)
        self.cleanup.callback(run, "losetup", "--detach", self.device)
        self.sysfs = pathlib.Path("/sys/block") / self.name
        self.numbers = (self.sysfs / "dev").read_text().strip()

    def in_flight(self):
        return sum(map(int, (self.sysfs / "inflight").read_text().split()))

    def tune(self, setting, value):
        file = self.sysfs / "queue" / setting
        before = file.read_text()
        self.cleanup.callback(file.write_text, before.split("[")[-1].split("]")[0])
        file.write_text(str(value))


class SlowDisk(LoopDisk):
    """ext4 on a device that serves one request at a time."""

    def __init__(self, lab):
        fuse = SlowMount(lab, make_image(lab).parent, serial=True)
        self.slow_down, self.freeze = fuse.slow_down, fuse.freeze
        super().__init__(lab, fuse.path / "disk", "--direct-io=on")
        self.tune("read_ahead_kb", 128)
        self.path = lab.new_directory("disk")
        run("mount", "-o", "noatime", self.device, self.path)
        lab.cleanup.callback(self.unmount)
        self.data = self.path / "data"

    def unmount(self):
        """The kernel closes an io_uring's files a while after its process has ended."""
        command = ["umount", self.path]
        wait_for(lambda: subprocess.run(command).returncode == 0, "the disk to be unused", 10)

    def write_through(self):
        """Each write then waits for the disk, as it would for a shared filesystem's server."""
        run("mount", "-o", "remount,sync", self.path)
