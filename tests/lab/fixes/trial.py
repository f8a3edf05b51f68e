"""A running job whose settings can be changed, and its speed by its own clock."""

import json
import pathlib
import signal
import time
import types

from lab.fixes.command import PYTHON
from lab.jobs import WORKLOAD, Stack
from lab.system import wait_for

STACK = Stack("libraries", str(PYTHON), str(pathlib.Path(__file__).parent / "job/train.py"))
LONGEST_WAIT = 40
DEFAULTS = {
    "prefetch_factor": None,
    "in_order": True,
    "worker_cpus": None,
    "worker_start_ms": 0,
    "rare_every": None,  # batches
    "rare_ms": 0,
    "checkpoint_every": None,  # steps
    "async_checkpoint": False,
}


class Trial:
    """`settings` are DEFAULTS and the options of workload/common.py."""

    def __init__(self, lab, step_ms, batch):
        lab.stack = STACK
        self.lab, self.cgroup = lab, lab.cgroup("job")
        self.file = lab.new_directory("settings") / "settings.json"
        self.settings = {**DEFAULTS, "cpus": lab.two_cpus, "step_ms": step_ms, "batch": batch}
        self.sizes = {"step_ms": step_ms, "batch": batch}  # what was drawn, for a person to read
        self.jobs, self.rivals = {}, []
        self.skip_ahead = lambda: None  # to the state that the job would reach in a long run

    def note(self, **sizes):
        self.sizes |= {n: round(v, 2) for n, v in sizes.items() if isinstance(v, (int, float))}

    def write(self, **settings):
        self.settings |= settings
        self.file.write_text(json.dumps(self.settings, default=str))

    def start(self, host=None, **settings):
        self.prefix = host.prefix if host else []
        self.note(**settings)
        self.write(**settings)
        self.launch()

    def launch(self):
        mask = ["taskset", "-c", ",".join(map(str, self.settings["cpus"]))]
        self.job = self.lab.job(
            cgroup=self.cgroup,
            environment={"SETTINGS": self.file, "PYTHONPATH": WORKLOAD},
            host=types.SimpleNamespace(prefix=[*self.prefix, *mask]),
        )
        [self.pid] = self.job.trainers
        self.jobs[self.pid] = self.job

    def restart(self, **settings):
        self.write(**settings)
        if "cpus" in settings:  # OpenMP gives forked workers the mask that the job started with
            self.job.stop()
            return self.launch()
        count = len(self.clock().phases["restart"])
        self.job.processes[0].send_signal(signal.SIGUSR1)
        wait_for(lambda: len(self.clock().phases["restart"]) > count, "a restart", LONGEST_WAIT)

    def clock(self):
        if self.job.processes[0].poll() is not None:
            raise RuntimeError("the job has died")
        return self.job.clock(self.pid)

    def cycle(self):
        """After so many steps the job repeats itself. Starved workers deliver in rounds."""
        periods = map(self.settings.get, ["checkpoint_every", "epoch_batches", "rare_every"])
        return next(filter(None, periods), max(self.settings["workers"], 1))

    def await_steps(self, start, count):
        """Returns when each step since `start` ended, once there are so many."""

        def enough():
            steps = self.clock().steps(start, time.time())
            return len(steps) >= count and steps

        return wait_for(enough, f"{count} steps", LONGEST_WAIT)

    def settle(self):
        """Waits until the batches that were prefetched before a change are gone."""
        ahead = self.settings["workers"] * (self.settings["prefetch_factor"] or 2)
        # The first checkpoint in the background has none before it to wait for.
        first_save = self.cycle() if self.settings["async_checkpoint"] else 0
        self.await_steps(time.time(), max(ahead, first_save) + 1)

    def speed(self, start, end):
        """Steps a second over the whole cycles between two times, or over one that is longer."""
        time.sleep(max(0, end - time.time()))
        cycle = self.cycle()
        steps = self.await_steps(start, cycle + 1)
        count = max(1, (sum(at <= end for at in steps) - 1) // cycle) * cycle
        return count / (steps[count] - steps[0])
