"""A node for a real scheduler, which takes the top of /sys/fs/cgroup for its own."""

import contextlib
import itertools
import os
import pathlib
import shlex
import signal
import subprocess

from lab.cgroups import MOUNT, V2, delegate
from lab.system import run, wait_for

SANDBOXES = itertools.count(1)
# On v2 a cgroup with members cannot hand out controllers, so ours stay one level down.
MEMBERS = "init" if V2 else ""


def hierarchies():
    """The type, the mount point and the options of each."""
    mounts = (line.split() for line in pathlib.Path("/proc/self/mounts").read_text().splitlines())
    return [
        (kind, pathlib.Path(point), options)
        for _, point, kind, options, *_ in mounts
        if kind in ["cgroup", "cgroup2"] and pathlib.Path(point).is_relative_to(MOUNT)
    ]


def own_cgroup(kind, point, options):
    for line in pathlib.Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        wanted = options.split(",") if kind == "cgroup" else [""]
        if controllers.split(",")[0] in wanted:
            return point / path.lstrip("/")
    raise RuntimeError(f"this process is in no cgroup of {point}")


def joining(cgroups):
    """A prefix for a command, which then runs in those cgroups."""
    moves = [f"echo $$ >{shlex.quote(str(cgroup / 'cgroup.procs'))}" for cgroup in cgroups]
    return ["sh", "-ec", "; ".join([*moves, 'exec "$@"']), "sh"]


class Sandbox:
    """Mount, UTS and cgroup namespaces, in which /sys/fs/cgroup shows only a new subtree of each
    hierarchy, and /run is empty. The PIDs are the lab's, and so are the mounts that the lab has by
    now, and the network unless it is to have one. All in the subtree is ended when the lab closes.

    `prefix` runs a command inside, and `tops` has the subtree's folders as the lab sees them."""

    def __init__(self, lab, hostname="node1", has_network=False):
        self.lab, self.tops = lab, []
        if V2:
            delegate(MOUNT, lab.cleanup, ["cpu", "cpuset", "memory", "io", "pids"])
        lab.cleanup.callback(wait_for, self.try_to_remove, "the sandbox to empty", 30)
        name, mounted = f"whystall-sandbox-{os.getpid()}-{next(SANDBOXES)}", hierarchies()
        for kind, point, options in mounted:
            self.make_top((MOUNT if V2 else own_cgroup(kind, point, options)) / name)

        kinds = ["--mount", "--uts", "--cgroup", *(["--net"] if has_network else [])]
        holding = ["sh", "-c", "echo ready; exec sleep infinity"]
        holder = lab.spawn(
            [*joining(self.tops), "unshare", *kinds, *holding], stdout=subprocess.PIPE
        )
        with holder.stdout:
            assert holder.stdout.readline(), "the sandbox's namespaces could not be made"
        self.pid = holder.pid
        members = [top / MEMBERS for top in self.tops]
        for cgroup in members:
            cgroup.mkdir(exist_ok=True)
            (cgroup / "cgroup.procs").write_text(str(self.pid))
        self.prefix = [*joining(members), "nsenter", f"--target={self.pid}", *kinds]

        script = [f"hostname {hostname}", f"umount --recursive --lazy {MOUNT}"]
        for folder in ["/run"] if V2 else ["/run", MOUNT]:
            script.append(f"mount -t tmpfs -o mode=755 sandbox {folder}")
        for kind, point, options in mounted:
            script.append(f"mkdir -p {point}; mount -t {kind} -o {options} {kind} {point}")
        for link in filter(pathlib.Path.is_symlink, MOUNT.iterdir()):  # as cpu to cpu,cpuacct
            script.append(f"ln -s {link.readlink()} {link}")
        self.shell("\n".join(script))

    def make_top(self, top):
        top.mkdir()
        self.tops.append(top)
        if not V2:  # a new cpuset has no CPUs, and so can have no members
            for file in top.glob("cpuset.*"):
                if file.suffix in [".cpus", ".mems"]:
                    file.write_text((top.parent / file.name).read_text())

    def try_to_remove(self):
        for top in self.tops:
            for directory, _, _ in os.walk(top, topdown=False):
                cgroup = pathlib.Path(directory)
                with contextlib.suppress(OSError):
                    for pid in map(int, (cgroup / "cgroup.procs").read_text().split()):
                        if pid:  # 0 is a process that our PID namespace does not show
                            os.kill(pid, signal.SIGKILL)
                    if (cgroup / "freezer.state").exists():  # on v1 the frozen do not die
                        (cgroup / "freezer.state").write_text("THAWED")
                    cgroup.rmdir()
        return not any(top.exists() for top in self.tops)

    def path(self, inside):
        """Where the lab finds a file of the sandbox."""
        return pathlib.Path(f"/proc/{self.pid}/root") / str(inside).lstrip("/")

    def run(self, *command, **options):
        return run(*self.prefix, *command, **options)

    def shell(self, script):
        return self.run("sh", "-ec", script)

    def spawn(self, command, **options):
        return self.lab.spawn([*self.prefix, *command], **options)
