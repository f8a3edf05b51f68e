import os
import pathlib
import re
import shutil

import pytest

from lab.lab import Lab
from lab.outcome import TOLERANCE_BESIDE_OTHERS
from lab.system import BUILD, IS_GUEST

collect_ignore = [] if IS_GUEST else ["guest"]
collect_ignore += [] if IS_GUEST and os.uname().release.startswith("5.") else ["old_guest"]
# Of a guest's files only those under $OUT outlive it.
KEPT = pathlib.Path(os.environ["OUT"]) if IS_GUEST else BUILD


def pytest_configure():
    if "WHYSTALL_LAB" not in os.environ:
        raise pytest.UsageError("run these with: sudo scripts/test kernel")


def pytest_itemcollected(item):
    if item.path.parent.name == "guest":
        item.add_marker("guest_only")


def file_name_of(item):
    return re.sub(r"\W+", "_", f"{item.path.stem}_{item.name}".replace("test_", "")).strip("_")


def keep_evidence(item, lab):
    """The lab's files are on a tmpfs, which goes when the test ends. Returns the copies' folder."""
    folder = KEPT / "failed" / file_name_of(item)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    lab.save_diagnoses(folder / "diagnosis")
    # Other folders are not searched, since a mount in them may hang.
    for pattern in ["log", "*.wsr", "served-*/**/*.wsr"]:
        for file in lab.directory.glob(pattern):
            shutil.copyfile(file, folder / file.name)
    return folder


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and not item.get_closest_marker("may_not_run"):
        report.outcome = "failed"
    lab = item.funcargs.get("lab") if report.when == "call" else None
    if lab and report.failed:
        report.sections.append(("Its recordings and log are kept", str(keep_evidence(item, lab))))
    # Only a guest can make these, so scripts/record-scenarios takes them from here.
    if lab and item.get_closest_marker("guest_only") and lab.has_expected():
        lab.save_diagnoses(KEPT / "recordings" / file_name_of(item), item.name)


@pytest.fixture
def lab(request):
    with Lab() as made:
        if not IS_GUEST and not request.node.get_closest_marker("alone"):
            made.tolerance = TOLERANCE_BESIDE_OTHERS
        yield made
