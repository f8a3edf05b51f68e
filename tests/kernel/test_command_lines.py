"""No argument of a job, and none of its environment, reaches an output."""

import json
import re

import pytest

from lab.agent import Agent
from lab.scraping import fetch
from lab.system import BUILD, WHYSTALL, run

pytestmark = pytest.mark.quick
PYTHON = "/usr/bin/python3"
# Its first line is there to be skipped by -x.
TRAINER = """
import ctypes, os, time
batches, sink = os.pipe()
if not os.fork():
    ctypes.CDLL(None).prctl(15, b"pt_data_worker")
    while True:
        time.sleep(0.2)
        os.write(sink, b"x")
while True:
    os.read(batches, 1)
"""
PROGRAM_TEXT = "key = 'SECRET'; import train"


def listed_options():
    """The letters in the interpreter's own help that take no value, and those that take one."""
    listed = re.findall(r"^-(\w)( \w+)? *:", run(PYTHON, "--help"), re.MULTILINE)
    plain = [letter for letter, value in listed if not value and letter not in "hV"]  # these exit
    return plain, [letter for letter, value in listed if value and letter not in "cm"]


def forms():
    """Each way to start the trainer, with the name that it must be shown under."""
    plain, with_value = listed_options()
    assert {"u", "I", "x"} <= set(plain) and with_value == ["W", "X"]
    found = [
        (["train.py"], "train.py"),
        (["--", "train.py"], "train.py"),
        (["--check-hash-based-pycs", "never", "train.py"], "train.py"),
        (["-m", "train"], "train"),
        (["-mtrain"], "train"),
        (["-um", "train"], "train"),
        (["-"], "python3"),
        (["-u", "-"], "python3"),
        (["--", "-"], "python3"),
        (["-c", PROGRAM_TEXT], "python3"),
        (["-uc", PROGRAM_TEXT], "python3"),
        ([f"-c{PROGRAM_TEXT}"], "python3"),
    ]
    found += [([f"-{letter}", "train.py"], "train.py") for letter in plain]
    for letter in with_value:
        spellings = [[f"-u{letter}", "SECRET"], [f"-{letter}SECRET"], [f"-{letter}", ""]]
        found += [([*words, "train.py"], "train.py") for words in spellings]
    return found


def test_only_a_scripts_or_a_modules_name_is_shown(lab):
    agent, home = Agent(lab), lab.new_directory("job")
    (home / "train.py").write_text(TRAINER)
    expected = {}
    for number, (words, name) in enumerate(forms(), 1):
        command = [PYTHON, *words, "s3://key:SECRET@bucket", "--api-key", "SECRET"]
        variables = {"SLURM_JOB_ID": number, "HF_TOKEN": "SECRET"}
        with open(home / "train.py") as text:
            lab.spawn(command, variables=variables, cwd=home, stdin=text)
        expected[f"slurm/{number}"] = name
    agent.wait_for(lambda s: len(s.select("workload_info")) >= len(expected), "every job")

    recording, page, trace = (home / name for name in ["recording.wsr", "page.html", "trace.json"])
    run(WHYSTALL, "record", "--duration=1s", "--output", recording, agent.flag)
    diagnose = [WHYSTALL, "diagnose", "--from", recording]
    report = run(*diagnose, "--json")
    assert {job["id"]: job["command"] for job in json.loads(report)["jobs"]} == expected

    outputs = [report, run(*diagnose, "--html", page, "--perfetto", trace)]
    outputs += [page.read_text(), trace.read_text(), fetch(agent.url("metrics"))]
    outputs += [run(WHYSTALL, "summary", f"--job={job}", agent.flag) for job in expected]
    assert [text for text in outputs if "SECRET" in text] == []
    stored = run(BUILD / "recording", "processes", recording)
    assert "train.py" in stored and "SLURM_JOB_ID" in stored and "SECRET" not in stored
