"""Any file that a command writes can go to standard output instead, and has that to itself."""

import os
import pty
import subprocess

import pytest

from lab.record import SCENARIOS
from lab.system import ROOT, WHYSTALL

DIAGNOSE = ["diagnose", "--from", SCENARIOS / "garbage_collection.1.wsr"]
EXPLAIN = ["explain", ROOT / "tests/data/path-v1.json"]


def whystall(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([WHYSTALL, *arguments], **{**streams, **options})


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
@pytest.mark.parametrize(
    "command, flag",
    [(DIAGNOSE, flag) for flag in ["--html", "--folded", "--perfetto", "--record"]]
    + [(EXPLAIN, "--html")],
)
def test_it_is_what_the_file_would_hold_and_the_report_goes_beside(tmp_path, command, flag, name):
    to_file = whystall(*command, flag, tmp_path / "file")
    piped = whystall(*command, flag, name)
    assert piped.returncode == 0 and piped.stdout == (tmp_path / "file").read_bytes() != b""
    assert piped.stderr.endswith(to_file.stdout) and to_file.stdout


def test_a_recording_can_come_in_while_a_page_goes_out():
    done = whystall("diagnose", "--from=-", "--html=-", input=DIAGNOSE[2].read_bytes())
    assert done.returncode == 0 and done.stdout.lower().startswith(b"<!doctype html>")


@pytest.mark.parametrize("other", ["--json", "--folded=-", "--record=/dev/stdout"])
def test_two_cannot_share_it(other):
    done = whystall(*DIAGNOSE, "--html=-", other)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"cannot share standard output" in done.stderr


def test_a_recording_does_not_go_to_a_terminal():
    ends = pty.openpty()
    done = whystall(*DIAGNOSE, "--record=-", stdout=ends[1], timeout=30)
    for end in ends:
        os.close(end)
    assert done.returncode == 2 and b"this is a terminal" in done.stderr


def test_a_failure_to_write_names_it():
    with open("/dev/full", "wb") as full:
        done = whystall(*DIAGNOSE, "--html=-", stdout=full)
    assert done.returncode == 1 and b"standard output: No space left" in done.stderr
