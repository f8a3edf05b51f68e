"""The same binary on older kernels, whose verifiers and structures differ."""

import os
import subprocess

import pytest

from lab.system import ROOT


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_in_a_virtual_machine(series):
    done = subprocess.run(
        ["tests/vm/vm-run", series, "tests/vm/guest.sh"],
        cwd=ROOT,
        text=True,
        capture_output=True,
        env={**os.environ, "VM_TIMEOUT": "500"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
