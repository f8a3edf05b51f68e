"""Runs kernel tests in a QEMU machine, under one of Debian's kernels."""

import os
import shutil
import subprocess

from lab.system import BUILD, ROOT


def folder_of(series):
    """It has the kernel's console, the guest's recordings, and what its failed tests left."""
    return BUILD / f"guest-{series}"


def boot(series, *pytest_options):
    shutil.rmtree(folder_of(series), ignore_errors=True)
    return subprocess.run(
        ["tests/vm/vm-run", series, "tests/vm/guest.sh", *pytest_options],
        cwd=ROOT,
        text=True,
        capture_output=True,
        env={**os.environ, "VM_TIMEOUT": "1800", "VM_OUT": str(folder_of(series))},
    )
