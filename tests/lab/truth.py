"""What the lab knows of a diagnosis without asking whystall. It is stored beside the recording."""

import dataclasses
import json
import pathlib
import re
import shutil

from lab.clock import Clock


@dataclasses.dataclass(frozen=True)
class Expected:
    """What a report must say of a job, given what was planted."""

    verdict: str  # "cause/reason"; with None, only the figures are compared
    also_right: tuple = ()  # other verdicts that are as good
    subject: str = None  # how the verdict's subject ends
    id: str = None  # the job's
    hop_share: float = 0.75  # at least so much of the stall is at the cause's hop
    evidence: tuple = ()  # words that it has; of a list within it, one is enough
    advice: tuple = ()  # words that it has
    fix: dict = None  # fields of the first fix; "text" has words, as `evidence` does
    code: str = None  # how the name of the first function in `code`, or of its caller, ends
    # For each, the hang has a thread with these fields. "stack" names one of its functions, and
    # "waits_for" has words.
    hung: tuple = ()
    confidence: str = None
    check: str = None  # "module.function", which is given the Outcome and requires more of it
    stall_at_most: float = None  # by the loop's clock, once the advice has been followed

    @classmethod
    def of(cls, verdict, subject=None, check=None, **rest):
        check = check and f"{check.__module__}.{check.__name__}"
        return cls(verdict, subject=subject and str(subject), check=check, **rest)


@dataclasses.dataclass(frozen=True)
class JobTruth:
    expected: Expected
    stack: str
    options: dict  # those of workload/common.py
    clocks: dict  # by the pid of each rank

    @classmethod
    def from_json(cls, expected, stack, options, clocks):
        clocks = {int(pid): Clock(**clock) for pid, clock in clocks.items()}
        return cls(Expected(**expected), stack, options, clocks)


@dataclasses.dataclass
class Truth:
    """Of one run of `whystall diagnose`, which lasted from `started` to `ended`."""

    seconds: float  # the window that was asked for; None if it lasted as long as a command
    started: float
    ended: float
    planted: object = None  # for a person to read
    jobs: list = dataclasses.field(default_factory=list)

    def save(self, recording, stem):
        """As STEM.wsr and STEM.json."""
        stem.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(recording, f"{stem}.wsr")
        text = json.dumps(dataclasses.asdict(self), indent=1, default=str)
        # A phase of a clock takes one line, and not five for each visit.
        text = re.sub(r"\[\s+\[[-+.,\[\]\s\denul]+\]", lambda m: "".join(m[0].split()), text)
        pathlib.Path(f"{stem}.json").write_text(text + "\n")

    @classmethod
    def load(cls, file):
        facts = json.loads(file.read_text())
        return cls(**{**facts, "jobs": [JobTruth.from_json(**job) for job in facts["jobs"]]})
