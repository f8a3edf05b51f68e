"""Stand-ins for the clients of Lustre and GPFS, over a real slow mount.

The counts are those of the requests that slowfs really serves (stand_in/targets.h). Lustre's files
follow lprocfs_status.c, lproc_osc.c and lproc_ptlrpc.c of its versions 2.15 and 2.17. mmpmon's
answer follows IBM's manual. FUSE cannot take another filesystem's type, so each process of a job
gets a copy of its mountinfo in which the mount has that type.
"""

import collections
import ctypes
import mmap
import pathlib
import shutil
import threading
import time

from lab.jobs import WORKLOAD
from lab.network import by_count
from lab.storage import SlowMount
from lab.system import descendants, replace, run

INSTANCE = "ffff8881d2c6e000"
SERVERS = ["127.0.9.10", "127.0.9.11", "127.0.9.12"]  # of the MDT, and of two OSTs each
SETTINGS = ["delay_us", "limit", "is_down"]
COUNTS = ["in_flight", "queued", "calls", "total_us", "bytes"]


class Target(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_uint64) for name in SETTINGS + COUNTS),
        ("sent_with", ctypes.c_uint64 * 32),
    ]


class Targets(ctypes.Structure):
    _fields_ = [("stripe_count", ctypes.c_uint64), ("all", Target * 5)]


class Client:
    """A subclass has `type`, `source`, `flags` and publish()."""

    def __init__(self, lab, mode):
        self.lab = lab
        self.home = lab.new_directory("client")
        with (self.home / "targets").open("w+b") as file:
            file.truncate(ctypes.sizeof(Targets))
            self.shared = Targets.from_buffer(mmap.mmap(file.fileno(), 0))
        self.shared.stripe_count = 4
        self.mdt, *self.osts = self.shared.all
        for target in self.shared.all:
            target.limit, target.delay_us = 8, 500
        variables = {"SLOWFS_TARGETS": self.home / "targets"}
        self.path = SlowMount(lab, lab.dataset, mode, variables=variables).path
        lab.first_cleanup.callback(self.recover)
        self.stopped = threading.Event()
        self.publisher = threading.Thread(target=self.keep_publishing)

    def start(self):
        self.publish()
        self.publisher.start()
        self.lab.cleanup.callback(self.stop_publishing)

    def keep_publishing(self):
        while not self.stopped.wait(0.05):
            self.publish()

    def stop_publishing(self):
        self.stopped.set()
        self.publisher.join()

    def recover(self):
        for target in self.shared.all:
            target.is_down = 0

    def job(self, file="data", **options):
        job = self.lab.job(data=self.path / file, **options)
        lines = pathlib.Path("/proc/self/mountinfo").read_text().splitlines()
        retyped = f" - {self.type} {self.source} rw"
        (self.home / "mountinfo").write_text(
            "".join(
                (line.split(" - ")[0] + retyped if f" {self.path} " in line else line) + "\n"
                for line in lines
            )
        )
        for pid in {job.processes[0].pid, *descendants(job.processes[0].pid)}:
            run("mount", "--bind", self.home / "mountinfo", f"/proc/{pid}/mountinfo")
            self.lab.cleanup.callback(run, "umount", f"/proc/{pid}/mountinfo")
        return job

    def expect(self, job, verdict, **details):
        return self.lab.expect(job, verdict, flags=self.flags, **details)


class Lustre(Client):
    type = "lustre"
    source = f"{SERVERS[0]}@tcp:/scratch"

    def __init__(self, lab, version, mode="direct"):
        super().__init__(lab, mode)
        self.is_new = version != "2.15"
        self.sys = self.home / "sys"
        self.link_to_sysfs("", but={"fs", "kernel"})
        self.link_to_sysfs("fs")
        self.link_to_sysfs("kernel", but={"debug"})
        self.flags = [f"--path.sysfs={self.sys}"]
        self.debugfs = self.sys / "kernel/debug/lustre"
        self.procfs = pathlib.Path("/proc/fs/lustre")
        run("mount", "-t", "tmpfs", "lab", self.procfs.parent)
        lab.cleanup.callback(run, "umount", "--lazy", self.procfs.parent)
        replace(
            self.sys / "kernel/debug/lnet/nis",
            "nid                      status alive refs peer  rtr   max    tx   min\n"
            "0@lo                         up     0    2    0    0     0     0     0\n"
            "127.0.0.1@tcp                up    -1    1    8    0   256   256   250\n",
        )
        self.last_replies = {}
        self.start()

    def link_to_sysfs(self, folder, but=()):
        (self.sys / folder).mkdir()
        for real in pathlib.Path("/sys", folder).iterdir():
            if real.name not in but:
                (self.sys / folder / real.name).symlink_to(real)

    def publish(self):
        for index, target in enumerate(self.shared.all):
            kind, name = ("osc", f"OST{index - 1:04x}") if index else ("mdc", "MDT0000")
            folder = f"{kind}/scratch-{name}-{kind}-{INSTANCE}"
            moved = (self.debugfs if self.is_new else self.procfs) / folder
            replace(self.debugfs / folder / "stats", self.stats(target, kind))
            replace(moved / "import", self.import_file(target, folder, SERVERS[(index + 1) // 2]))
            replace(moved / "rpc_stats", self.rpc_stats(target))
            settings = self.sys / "fs/lustre" / folder
            replace(settings / "max_rpcs_in_flight", f"{target.limit + (kind == 'mdc')}\n")
            if kind == "mdc":
                replace(settings / "max_mod_rpcs_in_flight", f"{target.limit}\n")

    def stats(self, target, kind):
        width, usec = (35, "usecs") if self.is_new else (25, "usec")
        rows = [("req_waittime", usec, target.total_us), ("req_active", "reqs", target.calls)]
        if kind == "osc":
            rows += [("read_bytes", "bytes", target.bytes), ("ost_read", usec, target.total_us)]
        else:
            rows += [("ldlm_ibits_enqueue", "reqs", target.calls)]
        return f"{'snapshot_time':{width}} {time.time():.9f} secs.nsecs\n" + "".join(
            f"{name:{width}} {target.calls} samples [{unit}] 1 {total} {total} {total**2}\n"
            for name, unit, total in rows
            if target.calls
        )

    def import_file(self, target, folder, server):
        calls, replied = self.last_replies.get(folder, (None, 0))
        if calls != target.calls:
            replied = int(time.time())
            self.last_replies[folder] = (target.calls, replied)
        nid = f'"{server}@tcp"' if self.is_new else f"{server}@tcp"
        attempts = f"\n       nids_stats:\n          {nid}: {{ connects: 1, replied: 1 }}"
        name = folder.split("/")[1]
        return f"""import:
    name: {name}
    target: {name[:15]}_UUID
    state: {"REPLAY_WAIT" if target.is_down else "FULL"}
    connect_flags: [ write_grant, server_lock, version, request_portal ]
    connect_data:
       flags: 0xa0425af2e3440478
       instance: 4
    import_flags: [ replayable, pingable, connect_tried ]
    connection:
       failover_nids: [ {nid} ]{attempts if self.is_new else ""}
       current_connection: {nid}
       connection_attempts: 1
       generation: 1
       in-progress_invalidations: 0
       idle: {int(time.time()) - replied} sec
    rpcs:
       inflight: {target.in_flight}
       unregistering: 0
       timeouts: 0
       avg_waittime: {target.total_us // max(target.calls, 1)} usec
    service_estimates:
       services: 1 sec
       network: 1 sec
"""

    def rpc_stats(self, target):
        def table(title, rows):
            heading = f"\n\t\t\tread\t\t\twrite\n{title:22}rpcs   % cum % |       rpcs   % cum %\n"
            return heading + "".join(
                f"{row}:\t\t{count:10} {0:3} {0:3}   | {0:10} {0:3} {0:3}\n" for row, count in rows
            )

        return (
            f"snapshot_time:            {time.time():.9f} secs.nsecs\n"
            f"read RPCs in flight:  {target.in_flight}\nwrite RPCs in flight: 0\n"
            + ("DIO RPCs in flight: 0\n" if self.is_new else "")
            + f"pending write pages:  0\npending read pages:   {16 * target.queued}\n"
            + table("pages per rpc", [(1, 0), (2, 0), (4, 0), (8, 0), (16, target.calls)])
            + table(
                "rpcs in flight", [(n + 1, target.sent_with[n + 1]) for n in range(target.limit)]
            )
            + table("offset", [(0, 0), (1, 0), (2, 0), (4, 0), (8, 0), (16, target.calls)])
        )

    def remove_files(self):
        self.stop_publishing()
        for folder in [self.debugfs, self.procfs]:
            shutil.rmtree(folder, ignore_errors=True)

    def connect(self):
        """Real TCP connections to the OSTs' servers, at LNet's port.

        Plain loopback delivers each segment before the next is sent, so hardly any would follow a
        lost one. A slow link keeps a window of them in flight, as a real network does.
        """
        run("ip", "link", "set", "lo", "mtu", 1500)
        self.lab.cleanup.callback(run, "ip", "link", "set", "lo", "mtu", 65536)
        run("tc", *"qdisc add dev lo root tbf rate 100mbit burst 2k limit 1mb".split())
        self.lab.cleanup.callback(run, "tc", "qdisc", "delete", "dev", "lo", "root")
        for server in SERVERS[1:]:
            self.lab.spawn(["/usr/bin/python3", "-IS", WORKLOAD / "lnet.py", server])

    def lose(self, percent):
        run("nft", "add table inet lnet")
        self.lab.cleanup.callback(run, "nft", "delete table inet lnet")
        run("nft", "add chain inet lnet input { type filter hook input priority 0; }")
        run("nft", f"add rule inet lnet input tcp sport 988 {by_count(percent)} drop")


class Gpfs(Client):
    type = "gpfs"
    source = "gpfs0"

    def __init__(self, lab):
        super().__init__(lab, "direct")
        self.network_ms = 0.1  # the part of each call's time
        self.seconds = [collections.deque([(0, 0)] * 60, 60) for _ in self.osts]
        self.counted = [0] * len(self.osts)
        self.second = None
        mmpmon = self.home / "mmpmon"
        mmpmon.write_text(
            '#!/bin/sh\n[ "$*" = "-p -s" ] && [ "$(cat)" = rpc_s ] &&'
            f" exec cat {self.home}/answer\n"
        )
        mmpmon.chmod(0o755)
        (self.home / "config").write_text(f"gpfs: {{mmpmon: {mmpmon}}}\n")
        self.flags = [f"--config.file={self.home}/config"]
        self.start()

    def publish(self):
        if self.second == int(time.time()):
            return
        self.second, lines = int(time.time()), []
        for index, target in enumerate(self.osts):
            calls, self.counted[index] = target.calls - self.counted[index], target.calls
            self.seconds[index].appendleft((calls, self.network_ms + self.second % 7 / 1000))
            lines.append(
                f"_mmpmon::rpc_s_ _req_ node _n_ 127.0.0.1 _nn_ client _rn_ 127.0.9.{index}"
                f" _rnn_ nsd{index} _rc_ 0 _t_ {self.second}  _tu_ 611492"
            )
            for timed in ["CHANNEL_WAIT", "SEND_TIME_TCP", "RECEIVE_TIME_TCP", "RPC_LATENCY_TCP"]:
                lines.append(
                    f"_rpcObj_ _obj_ AG_STAT_{timed} _nsecs_ 60 _nmins_ 60 _nhours_ 24 _ndays_ 30"
                )
                for calls, latency in self.seconds[index]:
                    mean = latency if "LATENCY" in timed else 0.002
                    lines.append(self.row("sec", calls, mean))
                for unit, count in [("min", 60), ("hour", 24), ("day", 30)]:
                    lines += [self.row(unit, 1000, 0.3)] * count
        replace(self.home / "answer", "\n".join(lines) + "\n")

    @staticmethod
    def row(unit, calls, mean):
        mean, least = (mean, min(mean, 0.08)) if calls else (0, 0)
        return (
            f"_stats_ _tmu_ {unit} _av_ {mean:.3f}, _min_ {least:.3f}, _max_ {2 * mean:.3f},"
            f" _cnt_ {calls}"
        )
