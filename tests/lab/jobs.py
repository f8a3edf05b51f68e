"""Starts training jobs, and reads the truth that they record."""

import dataclasses
import os
import pathlib
import shutil
import subprocess
import time

from lab.clock import Clock
from lab.system import CACHE, as_user, descendants, end_family, free_port, wait_for

WORKLOAD = pathlib.Path(__file__).parent / "workload"
CONDA = CACHE / "conda-torch"

NAMED = b"pt_data_pin".hex()  # a main thread with this name is found with no selector


@dataclasses.dataclass(frozen=True)
class Stack:
    name: str
    python: str
    script: str
    modern: bool = False  # it names its threads, and its torchrun works


STACKS = {
    stack.name: stack
    for stack in [
        Stack("plain", "/usr/bin/python3", "plain_loop.py"),
        Stack("debian", "/usr/bin/python3", "torch_loop.py"),
        Stack("conda", str(CONDA / "bin/python"), "torch_loop.py", modern=True),
    ]
}


def torch_stacks():
    return [name for name in ["debian", "conda"] if os.path.exists(STACKS[name].python)]


class Job:
    """`options` are those of workload/common.py. It returns once every rank has asked for
    `warm_batches`."""

    def __init__(
        self,
        lab,
        ranks=1,
        cgroup=None,
        environment=None,
        host=None,
        first_rank=0,
        prefix=(),
        stdout=subprocess.DEVNULL,
        warm_batches=6,
        user=None,
        **options,
    ):
        self.warm_batches = warm_batches
        self.truth_prefix = lab.new_directory("job") / "truth"
        self.cgroup = cgroup
        self.options = options
        stack = lab.stack
        has_names = options.get("workers", 2) > 0 and not options.get("threads")
        self.discoverable = options.get("hold") or (stack.modern and has_names)

        workload = WORKLOAD
        if user is not None:  # the checkout may be closed to them
            workload = shutil.copytree(WORKLOAD, lab.directory / "workload", dirs_exist_ok=True)
            os.chown(self.truth_prefix.parent, user, user)
            prefix = [*as_user(user), *prefix]
        arguments = [workload / stack.script, "--truth", self.truth_prefix]
        for name, value in {"data": lab.dataset / "data", **options}.items():
            if value is not False:
                arguments += ["--" + name.replace("_", "-"), *([] if value is True else [value])]
        variables = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", **(environment or {})}
        port = free_port()
        if ranks == 1:
            launches = [([], {})]
        elif stack.modern:
            launches = [
                (
                    [
                        "-m",
                        "torch.distributed.run",
                        f"--nproc-per-node={ranks}",
                        "--master-addr=127.0.0.1",
                        f"--master-port={port}",
                    ],
                    {},
                )
            ]
        else:
            launches = [
                (
                    [],
                    {
                        "RANK": first_rank + rank,
                        "WORLD_SIZE": first_rank + ranks,
                        "MASTER_ADDR": "127.0.0.1",
                        "MASTER_PORT": port,
                    },
                )
                for rank in range(ranks)
            ]
        self.processes = [
            lab.spawn(
                [
                    *(host.prefix if host else []),
                    *prefix,
                    stack.python,
                    "-W",
                    "ignore",
                    *launcher,
                    *arguments,
                ],
                cgroup,
                {**variables, **rank_variables},
                stdout=stdout,
            )
            for launcher, rank_variables in launches
        ]
        wait_for(lambda: self.count_training() == ranks, "the job to start training", 180)
        self.trainers = [int(file.suffix[1:]) for file in self.truth_files()]

    def truth_files(self):
        return sorted(self.truth_prefix.parent.iterdir())

    def count_training(self):
        if any(process.poll() is not None for process in self.processes):
            raise RuntimeError("the job has died")
        counts = [file.read_text().count("next") for file in self.truth_files()]
        return sum(count >= self.warm_batches for count in counts)

    def last_progress(self):
        """The Unix time at which a rank last entered or left a phase."""
        return max(self.clock(pid).last_change() for pid in self.trainers)

    def await_standstill(self, seconds=1):
        wait_for(lambda: time.time() - self.last_progress() > seconds, "the loop to stand still")

    def pin_to(self, *cpus):
        for process in self.processes:
            for pid in [process.pid, *descendants(process.pid)]:
                for thread in os.listdir(f"/proc/{pid}/task"):
                    os.sched_setaffinity(int(thread), cpus)

    def stop(self):
        for process in self.processes:
            end_family(process)

    def clock(self, pid):
        return Clock.parse(self.truth_prefix.with_suffix(f".{pid}").read_text())

    def truth(self, pid, phase, start, end, own_cpu=True):
        return self.clock(pid).share(phase, start, end, own_cpu)
