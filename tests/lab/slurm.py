"""One node of real Slurm, with two ordinary users, an agent and the shipped epilog.

Slurm runs in a Debian root of its own, within a sandbox. The agent runs outside, as a node's own
service does, and its socket is where the commands in that root look for it."""

import json
import os
import re
import shlex
import subprocess
import time

from lab.agent import Agent
from lab.cgroups import V2
from lab.clock import Clock
from lab.jobs import NAMED, WORKLOAD
from lab.sandbox import Sandbox
from lab.system import CACHE, IS_GUEST, ROOT, WHYSTALL, free_port, run, wait_for, with_etc

USERS = {"root": 0, "alice": 4242, "bob": 4343}
# Debian 12's Slurm runs on cgroup v1, and the newest on v2.
SLURM_ROOT = CACHE / ("debian-slurm-new" if V2 else "debian-slurm-old")
PATIENCE = 300 if IS_GUEST else 40

# The components of a heterogeneous job need a node each, so a second slurmd serves `spare`.
SLURM_CONF = """
ClusterName=lab
SlurmctldHost=node1(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
StateSaveLocation=/var/spool/ctld
SlurmdSpoolDir=/var/spool/%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/dev/null
SlurmdLogFile=/var/log/slurmd.log
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,requeue_delay=1
AuthInfo=cred_expire={credentials}
PrologFlags=Contain
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
ReturnToService=2
Epilog=/usr/libexec/whystall/epilog
SlurmdParameters=config_overrides
NodeName=DEFAULT CPUs={cpus} RealMemory=8000
NodeName=node1 NodeAddr=127.0.0.1 Port={ports[1]}
NodeName=node2 NodeAddr=127.0.0.1 Port={ports[2]}
PartitionName=train Nodes=node1 Default=YES State=UP
PartitionName=spare Nodes=node2 State=UP
"""
CGROUP_CONF = "ConstrainCores=yes\nConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n" + (
    "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n" if V2 else "CgroupPlugin=cgroup/v1\n"
)
# It is built against this machine's libraries, which the root may not have.
LAUNCHER = """#!/bin/sh
exec /opt/whystall/ld.so --argv0 whystall --library-path /opt/whystall /opt/whystall/whystall "$@"
"""


def training(**options):
    """A command for a job's script. `options` are those of workload/common.py, and the shell
    expands their values. It trains until it is cancelled."""
    options = {"data": "/data/data", "truth": "$HOME/truth-$SLURM_JOB_ID", **options}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return " ".join(["python3 /opt/workload/plain_loop.py", f"--name-hex={NAMED}", *flags])


def summaries_in(user, path):
    """The epilog appends one for each run."""
    text = user.run("cat", path)
    return json.loads("[" + text.replace("\n}\n{\n", "\n},{\n") + "]")


class User:
    """Someone at the node's shell. An ordinary user has no capability and no group."""

    def __init__(self, slurm, name):
        self.slurm, self.name, self.uid = slurm, name, USERS[name]
        self.home = slurm.root / "home" / name
        self.home.mkdir(mode=0o700, parents=True)
        os.chown(self.home, self.uid, self.uid)
        variables = ["PATH=/usr/local/bin:/usr/bin:/usr/sbin", f"HOME=/home/{name}", "LANG=C.UTF-8"]
        self.prefix = [
            *slurm.sandbox.prefix,
            *["chroot", slurm.root, "setpriv", f"--reuid={self.uid}", f"--regid={self.uid}"],
            *["--clear-groups", "env", "-i", f"--chdir=/home/{name}", *variables],
        ]

    def run(self, *command):
        return run(*self.prefix, *command)

    def attempt(self, *command):
        """For a command that may fail."""
        words = [str(word) for word in [*self.prefix, *command]]
        return subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    def ask(self, *arguments):
        return json.loads(self.run("whystall", *arguments, "--json"))

    def submit(self, script, *flags):
        """Returns the job's number. The script may begin with #SBATCH lines."""
        file = self.home / f"script-{len(list(self.home.glob('script-*')))}"
        file.write_text(f"#!/bin/bash\n{script}\n")
        return int(self.run("sbatch", "--parsable", *flags, file.name))

    def train(self, *flags, launcher=None, ranks=1, **options):
        """Submits training(), and returns the job's number once it is under way."""
        command = training(**options)
        if launcher:
            command = f"{launcher} bash -c {shlex.quote('exec ' + command)}"
        number = self.submit(command, *flags)
        self.await_training(number, ranks)
        return number

    def clocks(self, number):
        """The loop's own, by the PID of each rank."""
        files = self.home.glob(f"truth-{number}.*")
        return {int(file.suffix[1:]): Clock.parse(file.read_text()) for file in files}

    def await_training(self, number, ranks=1):
        def count():
            files = self.home.glob(f"truth-{number}.*")
            return sum(file.read_text().count("next") >= 6 for file in files)

        self.slurm.wait_for(lambda: count() >= ranks, f"job {number} to train")


class Slurm:
    """Jobs find the lab's dataset at /data, and the `disk` at /disk."""

    def __init__(self, lab, disk=None, config="", spare_node=False):
        self.lab, self.disk, self.root = lab, disk, lab.new_directory("slurm")
        sockets = lab.new_directory("sockets")
        sockets.chmod(0o755)
        mounts = {"data": lab.dataset, "run/whystall": sockets}
        self.make_root({**mounts, "disk": disk.path} if disk else mounts)
        self.agent = Agent(
            lab,
            f"--control.socket={sockets}/agent.sock",
            config=config,
            prefix=with_etc(self.share_users()),
        )
        self.agent.socket = sockets / "agent.sock"
        self.agent.flag = f"--control.socket={self.agent.socket}"

        self.sandbox = Sandbox(lab)
        self.sandbox.shell(f"for d in proc sys dev; do mount --rbind /$d {self.root}/$d; done")
        self.operator, self.alice, self.bob = (User(self, name) for name in USERS)
        self.daemons = []
        self.start_daemons(["node1", "node2"] if spare_node else ["node1"])

    def write(self, path, text, mode=0o644):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_text(text)
        file.chmod(mode)

    def make_root(self, mounts):
        upper, work = self.lab.new_directory("upper"), self.lab.new_directory("work")
        upper.chmod(0o755)
        layers = f"lowerdir={SLURM_ROOT},upperdir={upper},workdir={work}"
        run("mount", "-t", "overlay", "-o", layers, "slurm", self.root)
        self.lab.cleanup.callback(run, "umount", "--lazy", self.root)
        for folder in ["var/log", "var/spool/ctld", "run/munge", "opt/whystall", *mounts]:
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        for inside, outside in mounts.items():
            outside.chmod(0o755)
            run("mount", "--bind", outside, self.root / inside)
        (self.root / "tmp").chmod(0o1777)
        run("cp", "-r", "--no-preserve=mode", WORKLOAD, self.root / "opt/workload")
        for daemon in ["slurmctld", "slurmd", "slurmstepd"]:
            (self.root / "usr/sbin" / daemon).symlink_to(f"{daemon}-wlm")

        accounts = [f"{name}:x:{n}:{n}::/home/{name}:/bin/bash\n" for name, n in USERS.items()]
        self.write("etc/passwd", "".join(accounts) + "nobody:x:65534:65534::/:/bin/false\n")
        self.write("etc/group", "".join(f"{name}:x:{n}:\n" for name, n in USERS.items()))
        self.write("etc/hosts", "127.0.0.1 localhost node1 node2\n")
        self.write("etc/munge/munge.key", os.urandom(64).hex(), 0o400)
        self.write("etc/slurm/cgroup.conf", CGROUP_CONF)
        settings = SLURM_CONF.format(
            cpus=len(os.sched_getaffinity(0)),
            ports=[free_port() for _ in range(3)],
            credentials=PATIENCE if IS_GUEST else 5,  # a requeued job must wait for as long
        )
        self.write("etc/slurm/slurm.conf", settings)
        self.install_whystall()

    def install_whystall(self):
        folder = self.root / "opt/whystall"
        for file in [WHYSTALL, *re.findall(r"(/\S+) \(0x", run("ldd", WHYSTALL))]:
            name = os.path.basename(file)
            inside = folder / ("ld.so" if name.startswith("ld-") else name)
            inside.touch()
            run("mount", "--bind", file, inside)
        self.write("usr/local/bin/whystall", LAUNCHER, 0o755)
        self.write("usr/libexec/whystall/epilog", (ROOT / "deploy/slurm/epilog").read_text(), 0o755)

    def share_users(self):
        folder = self.lab.new_directory("etc")
        run("cp", self.root / "etc/passwd", self.root / "etc/group", folder)
        return folder

    def start_daemons(self, nodes):
        def start(*command):
            self.daemons.append(self.lab.spawn([*self.operator.prefix, *command]))

        # With only 127.0.0.1, getaddrinfo(AI_ADDRCONFIG) finds nothing.
        run("ip", "addr", "replace", "127.0.0.2/8", "dev", "lo")
        files = [f"--{name}-file=/run/munge/{name}" for name in ["pid", "seed"]]
        start("munged", "--foreground", "--force", *files)
        self.wait_for(lambda: list(self.root.glob("run/munge/munge.socket.?")), "munged")
        start("slurmctld", "-D")
        if V2:  # systemd would have made these
            self.sandbox.shell(
                "cd /sys/fs/cgroup; mkdir -p system.slice/slurmd.service;"
                " echo +cpuset +cpu +memory +io | tee cgroup.subtree_control"
                " system.slice/cgroup.subtree_control"
            )
        join = "echo $$ >/sys/fs/cgroup/system.slice/slurmd.service/cgroup.procs; " if V2 else ""
        for node in nodes:
            start("sh", "-c", f"{join}exec slurmd -D -N {node}")
            self.wait_for(lambda: self.state_of(node) == "idle", f"{node} to be idle")

    def wait_for(self, condition, what):
        def check():
            assert all(daemon.poll() is None for daemon in self.daemons), "a daemon has ended"
            time.sleep(1 if IS_GUEST else 0)  # asking takes much of an emulated CPU
            return condition()

        try:
            return wait_for(check, what, PATIENCE)
        except (AssertionError, TimeoutError):
            for file in self.root.glob("home/*/slurm-*.out"):
                print(file.name, file.read_text(errors="replace")[-2000:])
            print((self.lab.directory / "log").read_text(errors="replace")[-6000:])
            raise

    def state_of(self, node="node1"):
        return self.operator.attempt("sinfo", "-h", "-n", node, "-o", "%t").stdout.strip()

    def queue(self):
        """Each job's number, by the ID that its owner sees."""
        lines = self.operator.run("squeue", "-h", "-r", "-o", "%i %A").splitlines()
        return {known_as: int(number) for known_as, number in map(str.split, lines)}

    def cancel_all(self):
        """Returns once the epilogs have run."""
        for user in [self.alice, self.bob]:
            self.operator.run("scancel", "--user", user.name)
        self.wait_for(lambda: not self.queue(), "the queue to empty")
