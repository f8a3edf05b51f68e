"""The kernel's NFS server on a disk that can be delayed. It needs the virtual machine."""

import itertools
import os

from lab.network import CLIENT, SERVER, Network
from lab.stacked import DelayedDisk
from lab.storage import LoopDisk, make_image
from lab.system import run

PEER = f"{SERVER}:2049"


class Nfs(Network):
    def __init__(self, lab):
        super().__init__(lab)
        self.lab = lab
        self.spare_addresses = (f"10.0.2.{number}" for number in itertools.count(3))
        self.disk = DelayedDisk(lab, LoopDisk(lab, make_image(lab)), "export")
        self.export = self.disk.mount()
        self.server.run("mount", "-t", "nfsd", "nfsd", "/proc/fs/nfsd")
        lab.cleanup.callback(run, "umount", "/proc/fs/nfsd")
        self.server.spawn(["rpcbind", "-f"])
        self.server.await_port(111)
        options = "rw,no_root_squash,no_subtree_check,fsid=0"
        self.server.run("exportfs", "-i", "-o", options, f"{CLIENT}:{self.export}")
        lab.cleanup.callback(self.server.run, "exportfs", "-u", f"{CLIENT}:{self.export}")
        self.server.spawn(["rpc.mountd", "--foreground", "--port=20048"])
        self.server.await_port(20048)
        self.server.run("rpc.nfsd", "--grace-time=10", "--lease-time=10", 8)
        lab.cleanup.callback(self.server.run, "rpc.nfsd", 0)

    def mount(self, version, options="", server=SERVER):
        path = self.lab.new_directory("nfs")
        source = f"{server}:{self.export if version == '3' else '/'}"
        self.client.run("mount", "-t", "nfs", "-o", f"vers={version},nolock{options}", source, path)
        self.lab.cleanup.callback(run, "umount", path)
        return path

    def mount_from_afar(self, network_ms, options=""):
        """Over a connection that has never known a shorter round trip.

        TCP remembers its shortest. A delay that starts later is a queue, unless it is steadier than
        an emulated CPU can keep it. Mounts of one address share a connection, so this takes a new
        address.
        """
        address = next(self.spare_addresses)
        self.server.shell(f"ip addr add {address}/24 dev eth0")
        self.slow_down(network_ms)
        return self.mount("3", ",mountproto=tcp" + options, address)

    def slow_down(self, network_ms=0, disk_ms=0):
        self.delay(network_ms)
        self.disk.slow_down(disk_ms)
        with open(self.export / "data") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
