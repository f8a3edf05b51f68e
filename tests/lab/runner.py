"""The scenarios. Each file in scenarios/ has a run(lab) that plants one fault."""

import importlib
import pathlib

from lab.jobs import torch_stacks
from lab.lab import Lab
from lab.outcome import TOLERANCE

NAMES = sorted(file.stem for file in (pathlib.Path(__file__).parent / "scenarios").glob("*.py"))
# These vary only the network or the client, so the plain loader will do, and starts far sooner.
PLAIN = ("slow_server_", "lossy_link_", "slight_loss", "narrow_link_", "throttling", "unanswered")
PLAIN += ("gpu_narrow", "gpu_overlapped", "gpu_long", "gpu_idle", "spread_store_")
# Where having no thread names makes the most difference, Debian's PyTorch runs as well.
UNNAMED_TOO = ["healthy", "forkserver", "pin_memory", "short_epochs", "starved_rank"]
NEWEST_TORCH = torch_stacks()[-1]


def load(name):
    return importlib.import_module("lab.scenarios." + name)


def stacks_of(name, wanted):
    """A scenario that needs a certain stack states it."""
    return [load(name).STACK] if hasattr(load(name), "STACK") else wanted


def usual_stack_of(name):
    return stacks_of(name, ["plain" if name.startswith(PLAIN) else NEWEST_TORCH])[0]


# Each is a scenario and a stack.
CASES = {
    **{name: (name, usual_stack_of(name)) for name in NAMES},
    **{f"{name}-debian": (name, "debian") for name in UNNAMED_TOO},
    "hidden_by_prefetch-plain": ("hidden_by_prefetch", "plain"),  # its trainer never waits at all
}


class SurveyLab(Lab):
    """Goes on after a miss, for programs that report misses and do not fail on them."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.outcomes = []

    def judge(self, outcome):
        self.outcomes.append(outcome)


def tolerance_of(name):
    """A scenario with a known bias states its own, with the reason."""
    return getattr(load(name), "TOLERANCE", TOLERANCE)


def run_scenario(name, lab):
    lab.tolerance = max(lab.tolerance, tolerance_of(name))
    load(name).run(lab)
    assert lab.has_expected(), "the scenario expects nothing"
