"""Block devices on top of others. They need the virtual machine."""

import os
import pathlib

from lab.system import run, wait_for

os.environ["DM_DISABLE_UDEV"] = "1"


class Stacked:
    def mount(self):
        path = self.lab.new_directory("disk")
        run("mount", "-o", "noatime", self.device, path)
        self.lab.cleanup.callback(run, "umount", path)
        return path


class DelayedDisk(Stacked):
    def __init__(self, lab, below, name):
        self.lab, self.name, self.below = lab, name, below.device
        self.device = "/dev/mapper/" + name
        self.sectors = run("blockdev", "--getsz", below.device).strip()
        run("dmsetup", "create", name, "--table", self.table(0))
        lab.cleanup.callback(run, "dmsetup", "remove", "--retry", name)
        number = os.stat(self.device).st_rdev
        self.numbers = f"{os.major(number)}:{os.minor(number)}"

    def table(self, milliseconds):
        return f"0 {self.sectors} delay {self.below} 0 {milliseconds}"

    def slow_down(self, milliseconds):
        run("dmsetup", "reload", self.name, "--table", self.table(milliseconds))
        run("dmsetup", "resume", "--nolockfs", self.name)
        run("blockdev", "--setra", "0", self.device)  # a reload resets it


def put(directory, **values):
    for name, value in values.items():
        (directory / name).write_text(str(value))


class Stripe(Stacked):
    """RAID 0 with no metadata, made through sysfs."""

    def __init__(self, lab, members, name="md0"):
        self.lab, self.name, self.device = lab, name, "/dev/" + name
        pathlib.Path("/sys/module/md_mod/parameters/new_array").write_text(name)
        md = pathlib.Path("/sys/block") / name / "md"
        put(md, metadata_version="none", level="raid0", raid_disks=len(members), chunk_size=65536)
        for slot, member in enumerate(members):
            put(md, new_dev=member.numbers)
            kernel_name = pathlib.Path("/sys/dev/block", member.numbers).resolve().name
            kibibytes = int(run("blockdev", "--getsz", member.device)) // 2
            put(md / f"dev-{kernel_name}", slot=slot, size=kibibytes)
        put(md, array_state="active")
        lab.cleanup.callback(put, md, array_state="clear")


class NvmeOverTcp(Stacked):
    """A namespace with two paths, served from `below` over loopback."""

    NQN = "nqn.2014-08.org.example:lab"

    def __init__(self, lab, below):
        self.lab, self.name, self.device = lab, "nvme0n1", "/dev/nvme0n1"
        config = lab.new_directory("config")
        run("mount", "-t", "configfs", "configfs", config)
        lab.cleanup.callback(run, "umount", config)
        subsystem = config / "nvmet/subsystems" / self.NQN
        self.make(subsystem, attr_allow_any_host=1)
        self.make(subsystem / "namespaces/1", device_path=below.device, enable=1)
        for number in [1, 2]:
            port = config / f"nvmet/ports/{number}"
            service = 4420 + number
            self.make(
                port,
                addr_trtype="tcp",
                addr_adrfam="ipv4",
                addr_traddr="127.0.0.1",
                addr_trsvcid=service,
            )
            (port / "subsystems" / self.NQN).symlink_to(subsystem)
            lab.cleanup.callback((port / "subsystems" / self.NQN).unlink)
            run("nvme", "connect", "-t", "tcp", "-a", "127.0.0.1", "-s", service, "-n", self.NQN)
        lab.cleanup.callback(run, "nvme", "disconnect", "-n", self.NQN)
        wait_for(lambda: os.path.exists(self.device), self.device)

    def make(self, directory, **values):
        directory.mkdir()
        self.lab.cleanup.callback(directory.rmdir)
        put(directory, **values)
