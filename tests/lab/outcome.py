"""Compares a report with what was planted and with the loop's own clock."""

import dataclasses
import os

# On an emulated CPU, whystall's own ticks keep the trainer waiting.
TOLERANCE = 0.15 if "WHYSTALL_GUEST" in os.environ else 0.08
HOP_OF_CAUSE = {
    "endpoint_saturation": "endpoint",
    "metadata_overload": "endpoint",
    "network_congestion": "network",
    "client_throttling": "ingest",
    "unknown": "unattributed",
}


@dataclasses.dataclass
class Outcome:
    expected: str
    found: str = "no job"
    truth: float = 0
    measured: float = 0
    job: dict = None
    report: dict = None
    problems: list = dataclasses.field(default_factory=list)

    def require(self, condition, problem):
        if not condition:
            self.problems.append(problem)

    def require_words(self, *words):
        said = " ".join(self.job["verdict"]["evidence"]) if self.job else ""
        for word in words:
            self.require(word in said, f"the evidence lacks '{word}'")

    def require_confidence(self, *levels):
        found = self.job and self.job["verdict"]["confidence"]
        self.require(found in levels, f"the confidence is {found}")

    @property
    def probes(self):
        return sum(peer["probes"] for peer in self.report["peers"])

    @property
    def advice(self):
        return self.job["verdict"]["advice"]


def name_of(verdict):
    return "/".join(filter(None, [verdict["cause"], verdict["reason"]]))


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


def compare(report, job, expected, subject=None, hop_share=0.75):
    """With `expected` None, only the figures are compared."""
    outcome = Outcome(expected, report=report)
    matches = [found for found in report["jobs"] if set(found["pids"]) & set(job.trainers)]
    outcome.require(len(matches) == 1, f"reported as {len(matches)} jobs")
    if not matches:
        return outcome
    found = outcome.job = matches[0]
    outcome.found = name_of(found["verdict"])
    outcome.require(expected in (None, outcome.found), "wrong verdict")
    outcome.require(
        subject is None or str(found["verdict"]["subject"]).endswith(str(subject)),
        f"the subject is not {subject}",
    )
    outcome.require(
        sorted(rank["pid"] for rank in found["ranks"]) == sorted(job.trainers),
        f"the ranks are not {job.trainers}",
    )
    check_hops(outcome, hop_share)

    end = report["end_unix_seconds"]
    start = end - found["observed_seconds"]
    for rank in found["ranks"]:
        if rank["pid"] not in job.trainers:
            continue
        for phase, field in [("next", "stall_ratio"), ("save", "checkpoint_ratio")]:
            truth = job.truth(rank["pid"], phase, start, end)
            outcome.require(
                abs(rank[field] - truth) <= TOLERANCE,
                f"{field} of {rank['pid']} is {rank[field]:.2f}, not {truth:.2f}",
            )
            if truth >= outcome.truth:
                outcome.truth, outcome.measured = truth, rank[field]
    return outcome
