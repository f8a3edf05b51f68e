"""Compares a report with what was planted and with the loop's own clock."""

import collections
import copy
import dataclasses
import json
import pkgutil
import statistics

from lab.clock import share_of_any

# How far a share of the window may be from the loop's own clock.
TOLERANCE = 0.02
# A GPU's truth is the rate of steps, which the loop's own code between steps lowers too.
GPU_TOLERANCE = 0.04
# Other tests keep the trainer from a CPU. Its clock counts that as waiting, but it is no stall.
TOLERANCE_BESIDE_OTHERS = 0.08
# On an emulated CPU, whystall's own ticks do the same.
GUEST_TOLERANCE = 0.15
# How far step_seconds may be from the loop's own clock, as a share of that.
STEP_TOLERANCE = 0.03
FIRST_LOOK_SECONDS = 0.1
# A hang's start is known only to a tick.
HANG_TOLERANCE_SECONDS = 1.1
HOP_OF_CAUSE = {
    "endpoint_saturation": "endpoint",
    "metadata_overload": "endpoint",
    "network_congestion": "network",
    "client_throttling": "ingest",
    "gpu_transfer": "gpu_transfer",
    "unknown": "unattributed",
}
PART_OF_PHASE = {"next": "input", "save": "checkpoint", "overhead": "overhead"}


@dataclasses.dataclass
class Outcome:
    expected: str
    found: str = "no job"
    truth: float = 0
    measured: float = 0
    loss: float = 0  # by the clock, in all phases; `truth` is that of the greatest
    step_error: float = None  # as a share of the clock's step; None unless both know it
    job: dict = None
    report: dict = None
    problems: list = dataclasses.field(default_factory=list)

    def require(self, condition, problem):
        if not condition:
            self.problems.append(problem)

    @property
    def probes(self):
        return sum(peer["probes"] for peer in self.report["peers"])

    @property
    def advice(self):
        return self.job["verdict"]["advice"]

    def describe(self):
        return (
            "; ".join(self.problems) + "\n" + json.dumps([self.job, self.report["peers"]], indent=1)
        )


def without_commands(report):
    """Root's report as any other user gets it."""
    report = copy.deepcopy(report)
    for verdict in (job["verdict"] for job in report["jobs"]):
        for fix in verdict["fixes"]:
            for one in [verdict, *verdict["causes"]]:
                one["advice"] = one["advice"].replace(f"\n{fix['command']}", "")
            fix["command"] = None
    return report


def name_of(verdict):
    return "/".join(filter(None, [verdict["cause"], verdict["reason"]]))


def has_stacks(report, job):
    """With them, the loop's own CPU time in a phase counts too."""
    is_blind = any(spot["collector"] == "python" for spot in report["blind_spots"])
    return job.get("has_stacks", False) and not is_blind


def network_share(hops):
    """Of the network and the server together. The node's own part is the emulator's slowness."""
    return hops["network"] / (hops["network"] + hops["endpoint"])


def check_hops(outcome, hop_share):
    job = outcome.job
    hops = {**job["hops"], "unattributed": job["unattributed_seconds"]}
    total = sum(filter(None, hops.values()))
    outcome.require(
        abs(total - job["stall_ratio"] * job["observed_seconds"]) < 1e-3,
        "the hops do not add up to the stall",
    )
    hop = HOP_OF_CAUSE.get((outcome.expected or "").split("/")[0])
    if hop:
        outcome.require(
            (hops[hop] or 0) >= hop_share * total, f"too little of it is at {hop}: {hops}"
        )


def check_gpu(outcome, truth, tolerance):
    tolerance = max(tolerance, GPU_TOLERANCE)
    job = outcome.job
    outcome.require(job["gpu_lost_seconds"] is not None, "the GPU was not measured")
    outcome.truth, outcome.measured = (
        truth,
        (job["gpu_lost_seconds"] or 0) / job["observed_seconds"],
    )
    outcome.loss = truth
    for name, ratio in [("its GPU", outcome.measured), ("the job", job["loss_ratio"])]:
        outcome.require(
            abs(ratio - truth) <= tolerance, f"{name} lost {ratio:.3f}, not {truth:.3f}"
        )


def lacking(text, wanted):
    """Those of the words that the text lacks. Of a list among them, one is enough."""
    return [
        words
        for words in wanted
        if not any(x in text for x in ([words] if isinstance(words, str) else words))
    ]


def fits(found, wanted):
    """Whether a fix or a hung thread has the fields that Expected asks for."""

    def has(field, value):
        if field in ["text", "waits_for"]:
            return not lacking(found[field] or "", value)
        if field == "stack":
            return any(frame["function"].split(".")[-1] == value for frame in found[field])
        return found[field] == value

    return all(has(field, value) for field, value in wanted.items())


def check_code_and_fix(outcome, expected):
    verdict = outcome.job["verdict"]
    if expected.code:
        first = verdict.get("code", [])[:1]
        frames = [frame for line in first for frame in [line, line["from"]] if frame]
        is_named = any(frame["function"].endswith(expected.code) for frame in frames)
        outcome.require(is_named, f"the first code is not {expected.code}")
    if expected.fix:
        is_right = any(fits(fix, expected.fix) for fix in verdict.get("fixes", [])[:1])
        outcome.require(is_right, f"the first fix is not {expected.fix}")


def check_hang(outcome, truth, start):
    hang = outcome.job["verdict"].get("hang")
    if not hang:
        outcome.problems.append("no hang is described")
        return
    for wanted in truth.expected.hung:
        is_there = any(fits(thread, wanted) for thread in hang["threads"])
        outcome.require(is_there, f"no hung thread is {wanted}")
    # The clocks hold only the window, so they are empty if it hung earlier and in no phase.
    clocks = [clock for clock in truth.clocks.values() if any(clock.phases.values())]
    began = max((clock.last_change() for clock in clocks), default=0)
    late = hang["since_unix_seconds"] - began
    if began > start:
        outcome.require(not hang["is_lower_bound"], "the hang's start was seen, yet is a bound")
        outcome.require(abs(late) <= HANG_TOLERANCE_SECONDS, f"its start is {late:.1f} s off")
    else:
        outcome.require(late >= -HANG_TOLERANCE_SECONDS, f"its start is {-late:.1f} s early")
        is_whole = hang["since_unix_seconds"] <= start + HANG_TOLERANCE_SECONDS
        outcome.require(is_whole, "it hung before the window, and is said to have hung in it")


def step_error(job, clocks, start, end):
    """As a share of the loop's own step. None if whystall or the clock does not know the step."""
    truths = [step for clock in clocks if (step := clock.step_seconds(start, end))]
    if not truths or job.get("step_seconds") is None:
        return None
    return abs(job["step_seconds"] / statistics.mean(truths) - 1)


def check_steps(outcome, clocks, start, end, tolerance):
    outcome.step_error = error = step_error(outcome.job, clocks.values(), start, end)
    if error is not None:
        # A batch that arrives before the trainer has been found cannot begin a step.
        for part in [0.25, 0.5, 0.75, 1]:
            later = step_error(outcome.job, clocks.values(), start + part * FIRST_LOOK_SECONDS, end)
            error = min(error, error if later is None else later)
        outcome.require(error <= max(tolerance, STEP_TOLERANCE), f"the step is {error:.1%} off")


def check_verdict(outcome, expected):
    verdict = outcome.job["verdict"]
    outcome.require(
        expected.verdict is None or outcome.found in [expected.verdict, *expected.also_right],
        f"the verdict is {outcome.found}, not {expected.verdict}",
    )
    outcome.require(
        expected.subject is None or str(verdict["subject"]).endswith(expected.subject),
        f"the subject is not {expected.subject}",
    )
    outcome.require(
        expected.confidence in [None, verdict["confidence"]],
        f"the confidence is {verdict['confidence']}",
    )
    for words in lacking(" ".join(verdict["evidence"]), expected.evidence):
        outcome.problems.append(f"the evidence lacks {words!r}")
    for words in expected.advice:
        outcome.require(words in (verdict["advice"] or ""), f"the advice lacks {words!r}")


def copying_share(job):
    """Copies come after the loop's phase of taking a batch, and are checked by throughput."""
    return (job["hops"]["gpu_transfer"] or 0) / job["observed_seconds"]


def check_share(outcome, what, measured, truth, tolerance):
    outcome.require(
        abs(measured - truth) <= tolerance, f"{what} is {measured:.3f}, not {truth:.3f}"
    )
    if truth >= outcome.truth:
        outcome.truth, outcome.measured = truth, measured


def check_ranks(outcome, clocks, start, end, tolerance):
    job, own_cpu = outcome.job, has_stacks(outcome.report, outcome.job)
    outcome.require(
        sorted(rank["pid"] for rank in job["ranks"]) == sorted(clocks),
        f"the ranks are not {list(clocks)}",
    )
    for rank in job["ranks"]:
        if rank["pid"] not in clocks:
            continue
        for phase, field in [("next", "stall_ratio"), ("save", "checkpoint_ratio")]:
            truth = clocks[rank["pid"]].share(phase, start, end, own_cpu)
            truth += copying_share(job) if phase == "next" else 0
            check_share(outcome, f"{field} of {rank['pid']}", rank[field], truth, tolerance)


def check_time(outcome, clocks, start, end, tolerance):
    """The job's own figures. It waits whenever one of its ranks does."""
    job, own_cpu = outcome.job, has_stacks(outcome.report, outcome.job)
    truths = {
        part: share_of_any(clocks.values(), phase, start, end, own_cpu)
        for phase, part in PART_OF_PHASE.items()
    }
    truths["input"] += copying_share(job)
    outcome.loss = sum(truths.values())
    check_share(outcome, "the job's stall_ratio", job["stall_ratio"], truths["input"], tolerance)
    if parts := job.get("time"):
        outcome.require(abs(sum(parts.values()) - 1) < 1e-3, f"time does not add up: {parts}")
        for part, field in [("input", "stall_ratio"), ("checkpoint", "checkpoint_ratio")]:
            outcome.require(abs(parts[part] - job[field]) < 1e-4, f"time.{part} is not {field}")
        if truths["overhead"]:
            check_share(outcome, "time.overhead", parts["overhead"], truths["overhead"], tolerance)


def compare(report, truth, tolerance):
    """What a report says of one job, against that job's JobTruth."""
    expected = truth.expected
    outcome = Outcome(expected.verdict, report=report)
    matches = [job for job in report["jobs"] if set(job["pids"]) & set(truth.clocks)]
    outcome.require(len(matches) == 1, f"reported as {len(matches)} jobs")
    if not matches:
        return outcome
    outcome.job = matches[0]
    outcome.found = name_of(outcome.job["verdict"])
    end = report["end_unix_seconds"]
    start = end - outcome.job["observed_seconds"]

    outcome.require(expected.id in [None, outcome.job["id"]], f"it is not called {expected.id}")
    check_verdict(outcome, expected)
    check_code_and_fix(outcome, expected)
    if expected.hung:
        check_hang(outcome, truth, start)
    check_steps(outcome, truth.clocks, start, end, tolerance)
    check_hops(outcome, expected.hop_share)
    check_ranks(outcome, truth.clocks, start, end, tolerance)
    check_time(outcome, truth.clocks, start, end, tolerance)
    if "copy" in truth.options:
        check_gpu(outcome, next(iter(truth.clocks.values())).throughput_lost(start, end), tolerance)
    if expected.stall_at_most is not None:
        outcome.require(
            outcome.truth <= expected.stall_at_most,
            f"the advice left a stall of {outcome.truth:.2f}",
        )
    if expected.check:
        pkgutil.resolve_name(expected.check)(outcome)
    return outcome


def print_matrix(planted_and_found):
    counts = collections.Counter(planted_and_found)
    names = sorted({name for pair in counts for name in pair})
    print("\n" + "planted, then found".ljust(42) + "".join(f"{n + 1:3}" for n in range(len(names))))
    for number, planted in enumerate(names, 1):
        print(
            f"{number:2} {planted:39}" + "".join(f"{counts[planted, n] or '.':>3}" for n in names)
        )
