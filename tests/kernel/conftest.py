import os

import pytest

from lab.lab import Lab

collect_ignore = [] if "WHYSTALL_GUEST" in os.environ else ["guest"]


def pytest_configure():
    if "WHYSTALL_LAB" not in os.environ:
        raise pytest.UsageError("run these with: sudo scripts/test kernel")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"


@pytest.fixture
def lab():
    with Lab() as made:
        yield made
