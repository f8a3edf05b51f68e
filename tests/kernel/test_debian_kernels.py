"""The same binary on older kernels, whose verifiers and structures differ."""

import concurrent.futures
import os

import pytest

from lab.guest import boot, folder_of

pytestmark = pytest.mark.alone
SERIES = ["6.1", "6.12"]


def check(series, done):
    print(done.stdout + done.stderr)
    assert done.returncode == 0, f"the guest failed; its $OUT is {folder_of(series)}"


@pytest.mark.quick
@pytest.mark.covered_by_full
def test_every_program_loads_on_the_oldest():
    check(SERIES[0], boot(SERIES[0], "tests/kernel/guest", "-m", "quick"))


@pytest.fixture(scope="module")
def guests():
    """Each has one CPU, so they run side by side."""
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(SERIES, pool.map(boot, SERIES)))


@pytest.mark.parametrize("series", SERIES)
def test_in_a_virtual_machine(guests, series):
    check(series, guests[series])
