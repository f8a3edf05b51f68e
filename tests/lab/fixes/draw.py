"""One seeded job: its speed, its first fix, and its speed with that fix."""

import dataclasses
import math
import random
import time
import traceback

from lab.fixes.apply import NotApplicable, apply_fix
from lab.fixes.command import diagnose, keep, kind_of
from lab.fixes.kinds import KINDS
from lab.lab import Lab
from lab.outcome import name_of

AFTER_SECONDS = 3.5


@dataclasses.dataclass
class Result:
    seed: int
    kind: str
    sizes: dict = dataclasses.field(default_factory=dict)
    verdict: str = "no job"
    fix: dict = None
    before: float = None  # steps a second
    after: float = None
    problem: str = None  # why there is no `after`

    @property
    def predicted(self):
        return self.fix and self.fix["speedup"]

    @property
    def measured(self):
        return self.after and self.after / self.before

    @property
    def error(self):
        """With a figure missing it is infinite, so that the draw counts against the targets."""
        has_both = self.predicted and self.measured
        return abs(self.predicted / self.measured - 1) if has_both else math.inf

    @property
    def gain(self):
        return (self.measured or 1) - 1

    def facts(self):
        return {**dataclasses.asdict(self), "predicted": self.predicted, "measured": self.measured}

    def describe_fix(self):
        if not self.fix:
            return "no fix"
        text = self.fix["setting"]
        if self.fix["to"] is not None:
            text += f" {self.fix['from']} -> {self.fix['to']}"
        return text + (f" with {self.fix['workers']} workers" if self.fix.get("workers") else "")

    def __str__(self):
        figures = [f"{x:.2f}" if x else "null" for x in [self.predicted, self.measured]]
        error = f"{self.predicted / self.measured - 1:+.1%}" if self.error < math.inf else "-"
        speeds = " -> ".join(f"{x:.2f}" for x in [self.before, self.after] if x) or "no"
        sizes = " ".join(f"{name}={size:g}" for name, size in self.sizes.items())
        return (
            f"{self.seed:5} {self.kind:15}{figures[0]:>9}{figures[1]:>9}{error:>8}"
            f"  {self.describe_fix()}; {speeds} steps/s; {self.verdict}; {sizes}"
            + (f"  MISS: {self.problem}" if self.problem else "")
        )


def first_fix(job):
    return next(iter(job["verdict"].get("fixes", [])), None)


def try_fix(trial, result):
    if not result.fix:
        raise NotApplicable("there is none")
    apply_fix(trial, result.fix)
    trial.skip_ahead()
    trial.settle()
    now = time.time()
    result.after = trial.speed(now, now + AFTER_SECONDS)


def measure(lab, result, folder):
    trial = KINDS[result.kind](lab, random.Random(result.seed))
    result.sizes = trial.sizes
    trial.skip_ahead()
    trial.settle()
    done, job, window = diagnose(lab, trial.pid)
    result.before = trial.speed(*window)
    if job:
        result.verdict, result.fix = name_of(job["verdict"]), first_fix(job)
    try:
        try_fix(trial, result)
    except NotApplicable as error:
        result.problem = f"the fix cannot be applied: {error}"
    except (RuntimeError, TimeoutError) as error:
        result.problem = f"after the fix: {error}"
    if folder:
        since = window[0], time.time()
        clocks = {pid: one.clock(pid).between(*since) for pid, one in trial.jobs.items()}
        keep(done, folder / f"fixes_{result.seed}", result.facts(), clocks)


def run_draw(seed, seconds, folder):
    result = Result(seed, kind_of(seed, KINDS))
    try:
        with Lab(seconds=seconds) as lab:
            measure(lab, result, folder)
    except Exception:
        traceback.print_exc()
        result.problem = "the draw did not finish"
    return result
