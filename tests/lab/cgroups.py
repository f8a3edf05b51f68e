"""Cgroups of the lab's own, on v1, hybrid and v2 hosts."""

import os
import pathlib

from lab.system import wait_for

MOUNT = pathlib.Path("/sys/fs/cgroup")
V2 = (MOUNT / "cgroup.controllers").exists()
CONTROLLERS = ["cpu", "memory", "io" if V2 else "blkio"]


def own_directory(controller):
    for line in pathlib.Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return MOUNT / controller / path.lstrip("/")
    raise RuntimeError(f"this machine has no {controller} cgroup controller")


def remove(directory):
    def try_once():
        try:
            directory.rmdir()
        except OSError:
            return False
        return True

    wait_for(try_once, f"{directory} to empty", 20)


def delegate(directory, cleanup, controllers=CONTROLLERS):
    control = directory / "cgroup.subtree_control"
    for controller in set(controllers) - set(control.read_text().split()):
        control.write_text("+" + controller)
        if directory == MOUNT:
            cleanup.callback(control.write_text, "-" + controller)


class Cgroup:
    """`name` may have several levels. They are made below this process's cgroup on v1. On v2 a
    cgroup with members cannot hand out controllers, so there they are made below the root."""

    def __init__(self, cleanup, name):
        self.directories = {}
        for controller in CONTROLLERS:
            directory = MOUNT if V2 else own_directory(controller)
            for level in [f"whystall-lab-{os.getpid()}", *name.split("/")]:
                if V2:
                    delegate(directory, cleanup)
                directory = directory / level
                if not directory.exists():
                    directory.mkdir()
                    cleanup.callback(remove, directory)
            self.directories[controller] = directory
        self.cpu, self.memory, self.io = (self.directories[name] for name in CONTROLLERS)

    def path_in_hierarchy(self):
        return "/" + str(self.cpu.relative_to(MOUNT if V2 else MOUNT / "cpu"))

    def join(self):
        for directory in self.directories.values():
            (directory / "cgroup.procs").write_text(str(os.getpid()))

    def limit_cpu(self, cores):
        quota = int(cores * 100_000)
        (self.cpu / ("cpu.max" if V2 else "cpu.cfs_quota_us")).write_text(str(quota))

    def limit_reads(self, disk, iops):
        if V2:
            (self.io / "io.max").write_text(f"{disk.numbers} riops={iops}")
        else:
            (self.io / "blkio.throttle.read_iops_device").write_text(f"{disk.numbers} {iops}")

    def limit_cache(self, size):
        """Leaves room for `size` bytes of page cache beside what cannot be evicted."""
        stat = dict(line.split() for line in (self.memory / "memory.stat").read_text().splitlines())
        used = int(
            (self.memory / ("memory.current" if V2 else "memory.usage_in_bytes")).read_text()
        )
        limit = used - int(stat["active_file"]) - int(stat["inactive_file"]) + size
        (self.memory / ("memory.max" if V2 else "memory.limit_in_bytes")).write_text(str(limit))
