"""Compares the report of a recorded case with the planted fault and the loop's own clock."""

import dataclasses
import json

from lab.clock import Clock
from lab.draws.draw import SURELY_HEALTHY, SURELY_STALLED
from lab.libraries.cases import Case
from lab.libraries.catalogue import LOOPS
from lab.outcome import PART_OF_PHASE, STEP_TOLERANCE, name_of, step_error
from lab.system import WHYSTALL, run
from lab.truth import Truth

TOLERANCE = 0.05


@dataclasses.dataclass(frozen=True)
class Result:
    case: Case
    planted: str  # the verdict that the fault calls for
    shares: dict  # of the loop's own time, by the part of `time`
    jobs: list  # all that were reported
    job: dict  # the one with the trainer; None if there is none
    step: float  # the loop's own mean time from one batch to the next; None with no whole step
    step_error: float  # of step_seconds, as a share of that; None unless both are known

    @property
    def loss(self):
        return sum(self.shares.values())

    @property
    def part(self):
        """The one that the case is about."""
        return PART_OF_PHASE[LOOPS[self.case.loop].writes or "next"]

    @property
    def parts(self):
        return (self.job or {}).get("time", {})

    @property
    def error(self):
        return max(abs(self.parts.get(part, 0) - share) for part, share in self.shares.items())

    @property
    def step_seconds(self):
        return (self.job or {}).get("step_seconds")

    @property
    def found(self):
        return name_of(self.job["verdict"]) if self.job else "no job"

    @property
    def right_causes(self):
        """Near the threshold, both answers are right."""
        causes = {"healthy"} if self.loss <= SURELY_STALLED else set()
        if self.loss >= SURELY_HEALTHY and self.planted:
            # With nothing planted, what the loop loses is its loader's ordinary work.
            causes.add(self.planted.split("/")[0] if self.case.fault else "client_throttling")
        return causes

    @property
    def has_right_cause(self):
        if not self.job:
            return False
        if self.case.fault == "refusals":
            return self.found == "endpoint_saturation/backoff"
        return self.job["verdict"]["cause"] in self.right_causes

    @property
    def problems(self):
        is_fixed, is_stalled = self.case.seed is None, self.loss > SURELY_STALLED
        step_error = self.step_error or 0
        checks = {
            f"{len(self.jobs)} jobs": len(self.jobs) == 1,
            "the trainer is missing": self.job,
            f"off by {self.error:.3f}": self.error <= TOLERANCE,
            f"the step is {step_error:.1%} off": step_error <= STEP_TOLERANCE,
            "wrong cause": self.has_right_cause,
            "the run is not what was planted": not is_fixed or is_stalled == bool(self.case.fault),
        }
        return [problem for problem, holds in checks.items() if not holds]

    def describe(self):
        truth, found = self.shares[self.part], self.parts.get(self.part, 0)
        steps = milliseconds(self.step) + milliseconds(self.step_seconds)
        line = f"{self.part:11}{truth:5.2f}{found:6.2f}{steps}  {self.found}; {self.case}"
        if self.problems:
            line += (
                f"  MISS: {', '.join(self.problems)}; planted {self.planted or 'refusals'};"
                f" truth {figures(self.shares)}; found {figures(self.parts)}"
            )
        return line


def milliseconds(seconds):
    return f"{'null':>8}" if seconds is None else f"{seconds * 1000:8.1f}"


def figures(shares):
    return " ".join(f"{name}={x:.2f}" for name, x in shares.items() if x >= 0.005) or "nothing"


def window_of(case, clock, report):
    if case.selection == "command":  # from the first batch's arrival to the loop's end
        batches = clock.phases["next"]
        arrival = batches[0][0] - case.step_ms / 1000  # the log begins after the first step
        return clock.origin + arrival, clock.origin + batches[-1][1]
    end = report["end_unix_seconds"]
    return end - report["window_seconds"], end


def judge(recording):
    [truth] = Truth.load(recording.with_suffix(".json")).jobs
    [(pid, clock)], case = truth.clocks.items(), Case(**truth.options)
    report = json.loads(run(WHYSTALL, "diagnose", "--json", "--from", recording))
    window = window_of(case, clock, report)
    phases = filter(None, ["next", LOOPS[case.loop].writes])
    shares = {PART_OF_PHASE[phase]: clock.share(phase, *window) for phase in phases}
    ours = (job for job in report["jobs"] if pid in [rank["pid"] for rank in job["ranks"]])
    job = next(ours, None)
    if case.selection == "command":
        # The log lacks the first batch, and its last entry is the loop's end and no batch.
        first = window[0] - clock.origin
        clock = Clock(clock.origin, {"next": [[first, first, 0], *clock.phases["next"][:-1]]})
    steps = clock.step_seconds(*window), step_error(job or {}, [clock], *window)
    return Result(case, truth.expected.verdict, shares, report["jobs"], job, *steps)
