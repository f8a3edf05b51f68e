"""What comes and goes around the agent. Each method does one round of it."""

import contextlib
import fcntl
import os
import shutil

from lab.cgroups import Cgroup
from lab.jobs import WORKLOAD
from lab.rdma import Cards
from lab.storage import LOOP_CTL_ADD, LOOP_CTL_REMOVE, make_image
from lab.system import run

FORKS_PER_JOB = 20
FIRST_LOOP_NUMBER = 1000


class Churn:
    def __init__(self, lab):
        self.image, self.cards = make_image(lab), Cards(lab, "mlx5_0")
        self.cards.set_rates("mlx5_0", bytes_each_way=10e9)

    def run_job(self, number):
        with contextlib.ExitStack() as cleanup:
            cgroup = Cgroup(cleanup, f"slurm/uid_0/job_{1000 + number}")
            script = ["/usr/bin/python3", "-IS", WORKLOAD / "short_job.py"]
            run(*script, FORKS_PER_JOB, *cgroup.directories.values())

    def use_disk(self, number):
        """Removes a loop device, which detaching alone would leave in place."""
        number += FIRST_LOOP_NUMBER
        device = f"/dev/loop{number}"
        with open("/dev/loop-control") as control, contextlib.ExitStack() as cleanup:
            fcntl.ioctl(control, LOOP_CTL_ADD, number)
            cleanup.callback(fcntl.ioctl, control, LOOP_CTL_REMOVE, number)
            run("losetup", device, self.image)
            cleanup.callback(run, "losetup", "--detach", device)
            read = f"dd if={device} of=/dev/null iflag=direct bs=4k count=20; sleep 1; "
            run("sh", "-ec", 3 * read)

    def use_veth(self, number):
        """Each veth leads to a new namespace, and is deleted when that ends."""
        name, subnet = f"churn{number}", f"10.77.{number % 256}"
        script = f"""
            ip link add eth0 type veth peer {name} netns {os.getpid()}
            ip addr add {subnet}.2/24 dev eth0; ip link set eth0 up
            nsenter -t {os.getpid()} -n sh -ec \\
                'ip addr add {subnet}.1/24 dev {name}; ip link set {name} up'
            for _ in 1 2 3; do
                for _ in $(seq 50); do echo > /dev/udp/{subnet}.1/9; done; sleep 1
            done"""
        run("unshare", "--net", "bash", "-ec", script)

    def replace_card(self, number):
        shutil.rmtree(self.cards.port(f"mlx5_{number}a").parents[1], ignore_errors=True)
        self.cards.add(f"mlx5_{number + 1}a")
