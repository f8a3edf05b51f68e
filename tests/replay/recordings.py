"""The recordings that scripts/record-scenarios has made, each with its truth."""

import dataclasses
import functools
import json
import pathlib
import subprocess

from lab import runner
from lab.outcome import GUEST_TOLERANCE, TOLERANCE, compare
from lab.record import DRAWS, GUEST, SCENARIOS
from lab.system import WHYSTALL
from lab.truth import JobTruth, Truth


@functools.cache
def diagnose(file, *flags):
    command = [WHYSTALL, "diagnose", "--json", "--from", file, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


@dataclasses.dataclass(frozen=True)
class RecordedJob:
    name: str
    file: pathlib.Path
    window: Truth
    truth: JobTruth
    tolerance: float

    def replay(self, *flags):
        return compare(diagnose(self.file, *flags)[1], self.truth, self.tolerance)

    @property
    def is_emulated(self):
        return self.file.parent == GUEST

    @property
    def reason(self):
        """What was planted, if the loop's clock leaves just one right verdict."""
        expected = self.truth.expected
        return None if expected.also_right else (expected.verdict or "").split("/")[-1]


def tolerance_of(file):
    if file.parent == SCENARIOS:
        scenario, _ = runner.CASES[file.name.split(".")[0]]
        return runner.tolerance_of(scenario)
    return GUEST_TOLERANCE if file.parent == GUEST else TOLERANCE


def jobs_in(file):
    window = Truth.load(file.with_suffix(".json"))
    for number, truth in enumerate(window.jobs, 1):
        name = file.stem + (f"-job{number}" if len(window.jobs) > 1 else "")
        yield RecordedJob(name, file, window, truth, tolerance_of(file))


# What scripts/gpu-check has left on real GPUs goes here, in a folder for each machine.
GPUS = SCENARIOS.parent / "gpus"
FOLDERS = [SCENARIOS, DRAWS, GUEST, *sorted(GPUS.glob("*/"))]
FILES = [file for folder in FOLDERS for file in sorted(folder.glob("*.wsr"))]
JOBS = [job for file in FILES for job in jobs_in(file)]
