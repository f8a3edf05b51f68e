"""Every scenario once, most under real PyTorch. scripts/accuracy runs each under every PyTorch."""

import pytest

from lab import runner
from lab.jobs import torch_stacks

# Where having no thread names makes the most difference, Debian's PyTorch runs as well.
UNNAMED_TOO = ["healthy", "forkserver", "pin_memory", "short_epochs", "starved_rank"]
# These vary only the network or the client, so the plain loader will do, and starts far sooner.
PLAIN = ("slow_server_", "lossy_link_", "slight_loss", "narrow_link_", "throttling", "unanswered")
CASES = sorted(
    {(name, "plain" if name.startswith(PLAIN) else torch_stacks()[-1]) for name in runner.NAMES}
    | {(name, "debian") for name in UNNAMED_TOO}
    | {("hidden_by_prefetch", "plain")}
)  # its trainer never waits at all


@pytest.mark.parametrize("name, stack", CASES)
def test_scenario(name, stack):
    for outcome in runner.run_scenario(name, stack, seconds=4):
        assert not outcome.problems, runner.describe_problems(outcome)
