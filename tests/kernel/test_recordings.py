"""record, --from, --baseline and --perfetto."""

import collections
import json
import os
import re
import stat
import subprocess
import time

import pytest

from lab.jobs import STACKS
from lab.system import ROOT, WHYSTALL, run, wait_for


def attempt(*command, **options):
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )


def test_a_baseline_shows_the_gain_and_the_trace_adds_up(lab):
    lab.stack = STACKS["debian"]
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.slow_down(read_ms=12)
    before, trace = lab.directory / "before.wsr", lab.directory / "trace.json"
    time.sleep(0.7)
    run(WHYSTALL, "record", "--duration=3", "--output", before, *lab.selectors([job]))
    disk.slow_down()
    after = lab.diagnose(job, seconds=3, flags=["--baseline", before])
    earlier = lab.replay(before, "--perfetto", trace)

    [then], [now] = earlier["jobs"], after["jobs"]
    truths = [
        job.truth(job.trainers[0], "next", end - 3, end)
        for end in [earlier["end_unix_seconds"], after["end_unix_seconds"]]
    ]
    print(truths, now["baseline"]["gain_ratio"], now["baseline"]["speedup"])
    assert now["verdict"]["cause"] == "healthy" and now["baseline"]["verdict"] == then["verdict"]
    assert now["baseline"]["gain_ratio"] == pytest.approx(truths[0] - truths[1], abs=0.08)
    assert now["baseline"]["speedup"] == pytest.approx((1 - truths[1]) / (1 - truths[0]), rel=0.2)

    events = json.loads(trace.read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert [tracks[pid] for pid in then["pids"]] == ["trainer", "worker", "worker"]
    seconds = collections.Counter()
    for event in events:
        if event["ph"] == "X":
            seconds[tracks[event["tid"]], event["name"]] += event["dur"] / 1e6
    assert seconds["trainer", "stall"] == pytest.approx(
        then["stall_ratio"] * then["observed_seconds"], abs=1e-4
    )
    assert seconds["worker", "read"] > 4


@pytest.mark.quick
def test_a_recording_is_private_holds_no_secret_and_replaces_nothing(lab):
    job = lab.job(environment={"TOKEN": "secret-1", "SLURM_JOB_ID": 4711})
    file = lab.directory / "job.wsr"
    file.write_text("earlier")
    run(
        WHYSTALL,
        "record",
        "--duration=1",
        "-o",
        file,
        "--job=4711",
        umask=0,
        env={"SUDO_UID": "1234", "SUDO_GID": "1234"},
    )
    assert (stat.S_IMODE(file.stat().st_mode), file.stat().st_uid) == (0o600, 1234)
    assert (lab.directory / "job.wsr.old").read_text() == "earlier"

    # As docs/reference.md describes it.
    rest, packed = file.read_bytes()[12:], b""
    while rest:
        end = 28 + int.from_bytes(rest[4:8], "little")
        rest, packed = rest[end:], packed + rest[28:end]
    content = subprocess.run(["zstd", "-d"], input=packed, capture_output=True, check=True).stdout
    assert b"plain_loop.py" in content and b"4711" in content
    assert b"secret" not in content and os.fsencode(job.truth_prefix) not in content

    for flag in ["--html", "--perfetto", "--record"]:
        assert "would overwrite" in attempt(WHYSTALL, "diagnose", "--from", file, flag, file).stderr
    piped = run("sh", "-c", 'cat "$1" | "$0" diagnose --json --from -', WHYSTALL, file)
    assert json.loads(piped) == lab.replay(file)


@pytest.mark.quick
def test_pages_traces_and_stacks_are_as_private_as_a_recording(lab):
    sample = ROOT / "tests/data/recordings-v1/python_stacks.wsr"
    for earlier in ["nothing", "file", "link"]:
        folder = lab.new_directory(earlier)
        files = {flag: folder / flag for flag in ["html", "perfetto", "folded", "record"]}
        for file in files.values() if earlier != "nothing" else []:
            if earlier == "link":
                file.symlink_to(file.with_suffix(".target"))
            file.write_text("earlier" * 100_000)
            file.chmod(0o666)
        flags = [f"--{flag}={file}" for flag, file in files.items()]
        sudo = {"SUDO_UID": "1234", "SUDO_GID": "1234"}
        run(WHYSTALL, "diagnose", "--from", sample, *flags, umask=0, env=sudo)
        for file in files.values():
            assert stat.S_IMODE(file.stat().st_mode) == 0o600, file
            assert file.stat().st_uid == (0 if earlier == "link" else 1234)
            assert b"earlierearlier" not in file.read_bytes()


def expect_cut_short(file):
    done = attempt(WHYSTALL, "diagnose", "--json", "--from", file)
    report = json.loads(done.stdout)
    assert "was cut short" in done.stderr and "was cut short" in report["blind_spots"][0]["why"]
    assert report["jobs"][0]["stall_ratio"] > 0.3


def test_a_recorder_that_is_killed_leaves_a_file_that_opens(lab):
    file = lab.directory / "job.wsr"
    recorder = lab.spawn([WHYSTALL, "record", "-o", file, *lab.selectors([lab.job(nap_ms=25)])])
    wait_for(file.exists, "the recording")
    time.sleep(2.5)
    recorder.kill()
    expect_cut_short(file)


def test_a_full_disk_ends_a_recording_that_opens(lab):
    small = lab.new_directory("small")
    run("mount", "-t", "tmpfs", "-o", "size=8k", "small", small)
    done = attempt(
        WHYSTALL,
        "record",
        "-o",
        small / "job.wsr",
        *lab.selectors([lab.job(nap_ms=25)]),
        timeout=50,
    )
    assert done.returncode == 1 and "No space left" in done.stderr
    expect_cut_short(small / "job.wsr")

    done = attempt(WHYSTALL, "diagnose", "--from", small / "job.wsr", "--html", small / "page")
    assert done.returncode == 1 and re.search("^STALLED", done.stdout, re.M)
    assert os.listdir(small) == ["job.wsr"]
