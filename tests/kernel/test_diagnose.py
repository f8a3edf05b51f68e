import json
import os
import pty
import shutil
import signal
import subprocess
import time

import pytest

from lab.agent import tracepoints
from lab.storage import LoopDisk, SlowMount, make_image
from lab.system import BUILD, WHYSTALL, run, wait_for


def diagnose(*flags):
    return json.loads(run(WHYSTALL, "diagnose", "--json", "--duration=1s", *flags))


def recorded(lab, pid):
    file = lab.directory / "recording.wsr"
    run(WHYSTALL, "record", "--duration=2s", f"--pid={pid}", "--output", file)
    return json.loads(run(BUILD / "recording", "slices", file))


def on_terminal(*arguments, **variables):
    reader, writer = pty.openpty()
    process = subprocess.Popen(
        [WHYSTALL, *arguments], stdout=writer, stderr=writer, env={"TERM": "xterm", **variables}
    )
    os.close(writer)
    shown = b""
    with open(reader, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    assert process.wait() == 0
    return shown


def test_with_no_job_it_says_how_to_select_one_and_shows_devices(lab):
    disk = lab.disk()
    screen = run(WHYSTALL, "diagnose", "--duration=0.3", "--check")
    assert "No training job found" in screen and "--pid" in screen and disk.name in screen


def test_every_selector_finds_the_same_job(lab):
    job = lab.job(cgroup=lab.cgroup("slurm/uid_0/job_4711/step_0"))
    lab.job(cgroup=lab.cgroup("slurm/uid_0/job_47"))
    for selector in [
        f"--pid={job.trainers[0]}",
        "--job=4711",
        "--job=slurm/4711",
        f"--cgroup={job.cgroup.cpu.parent}",
        f"--cgroup={job.cgroup.path_in_hierarchy()}",
    ]:
        jobs = diagnose(selector)["jobs"]
        assert [(found["id"], len(found["pids"])) for found in jobs] == [
            ("slurm/4711", 3)
        ], selector


def test_check_sets_the_exit_status_by_the_threshold(lab):
    job = lab.job(nap_ms=25)
    command = [WHYSTALL, "diagnose", "--duration=1.5s", f"--pid={job.trainers[0]}"]
    statuses = [
        subprocess.run(command + flags, capture_output=True).returncode
        for flags in [[], ["--check"], ["--check", "--threshold=0.95"]]
    ]
    assert statuses == [0, 4, 0]


def test_ctrl_c_prints_the_result_so_far(lab):
    job = lab.job(nap_ms=25)
    process = lab.spawn(
        [WHYSTALL, "diagnose", "--json", "--duration=1h", f"--pid={job.trainers[0]}"],
        stdout=subprocess.PIPE,
    )
    wait_for(lambda: "block_bio_queue" in tracepoints(process.pid), "it to start watching")
    time.sleep(1.5)
    process.send_signal(signal.SIGINT)
    report = json.loads(process.communicate(timeout=20)[0])
    assert process.returncode == 0 and report["jobs"][0]["stall_ratio"] > 0.3


@pytest.mark.quick
def test_a_command_is_watched_from_its_start_to_its_end(lab):
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    report = json.loads(
        run(
            WHYSTALL,
            "diagnose",
            "--json",
            "--",
            "sh",
            "-c",
            f"echo noise; dd if={mount.path}/data of=/dev/null bs=64k count=60",
        )
    )
    [job] = report["jobs"]
    assert job["verdict"]["reason"] == "slow_filesystem"
    assert job["hops"]["endpoint"] >= 60 * 0.02


def test_a_command_that_outlasts_the_window_is_left_to_finish(lab):
    run(
        WHYSTALL,
        "diagnose",
        "--duration=0.2",
        "--",
        "sh",
        "-c",
        f"sleep 2; touch {lab.directory}/end",
    )
    assert (lab.directory / "end").exists()


@pytest.mark.quick
def test_a_hostile_name_breaks_nothing(lab):
    name = b'\x1b[2J"\\\n\xff\xe6\x95'
    program = os.fsencode(lab.directory) + b"/" + name
    shutil.copy("/usr/bin/sha256sum", program)
    pid = lab.spawn([os.fsdecode(program), "/dev/zero"]).pid
    assert diagnose(f"--pid={pid}")["jobs"][0]["command"] == r'\x1b[2J"\\x0a\xff\xe6\x95'
    shown = on_terminal("diagnose", "--duration=0.3", f"--pid={pid}", NO_COLOR="1")
    assert b"\x1b" not in shown and b"\xff" not in shown


def test_only_a_terminal_gets_colour_and_progress(lab):
    flags = ["diagnose", "--duration=0.6", f"--pid={lab.job().trainers[0]}"]
    shown = on_terminal(*flags)
    assert b"watching [" in shown and b"\x1b[1" in shown
    piped = subprocess.run([WHYSTALL, *flags], capture_output=True, check=True)
    assert piped.stderr == b"" and b"\x1b" not in piped.stdout


def test_a_mount_that_only_the_job_can_see_is_named(lab):
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    private = lab.new_directory("private")
    script = (
        f"mount --move {mount.path} {private} && " f"exec dd if={private}/data of=/dev/null bs=4k"
    )
    pid = lab.spawn(["unshare", "--mount", "sh", "-c", script]).pid
    time.sleep(0.5)
    assert diagnose(f"--pid={pid}")["jobs"][0]["verdict"]["subject"] == str(private)


@pytest.mark.alone
def test_a_threads_time_adds_up_and_agrees_with_the_scheduler(lab):
    cpu = str(lab.two_cpus[0])
    pid = [lab.spawn(["taskset", "-c", cpu, "sha256sum", "/dev/zero"]).pid for _ in range(3)][0]
    pause = f"while sleep 0.5; do kill -STOP {pid}; sleep 0.01; kill -CONT {pid}; done"
    lab.spawn(["sh", "-c", pause])
    slices = recorded(lab, pid)["slices"]
    wall = slices[-1]["end"] - slices[0]["start"]
    ran, preempted = (sum(piece[key] for piece in slices) for key in ["ran", "preempted"])
    # Even a hog sleeps now and then, as when its code is not in the page cache.
    waited = sum(wait["away"] for piece in slices for wait in piece["waits"])
    assert ran + preempted + waited == pytest.approx(wall, rel=0.001)
    assert 0 < waited < wall / 5
    with open(f"/proc/{pid}/schedstat") as file:
        their_ran, their_waited, _ = map(int, file.read().split())
    their_share = their_waited / (their_ran + their_waited)
    assert preempted / (ran + preempted) == pytest.approx(their_share, abs=0.05)


def test_the_record_rate_does_not_follow_the_switch_rate(lab):
    pingpong = lab.spawn(
        ["taskset", "-c", lab.two_cpus[0], BUILD / "pingpong"], stdin=subprocess.PIPE
    )
    os.write(pingpong.stdin.fileno(), b"1000000000\n")
    recording = recorded(lab, pingpong.pid)
    slices = recording["slices"]
    assert sum(wait["count"] for piece in slices for wait in piece["waits"]) > 20 * len(slices)
    assert len(slices) < 2000 and recording["lost_events"] == 0


@pytest.mark.guest_too
@pytest.mark.quick
def test_a_timer_does_not_borrow_the_running_tasks_name(lab):
    script = """
import hashlib, os, select
def spin():
    while True:  # now in the kernel, now in user code
        os.read(zero, 1 << 20)
        hashlib.sha256(bytes(1 << 16)).digest()
zero = os.open("/dev/zero", os.O_RDONLY)
pipe, _ = os.pipe()
if os.fork() == 0:
    spin()
while True:
    select.select([pipe], [], [], 0.002)
"""
    pid = lab.spawn(["taskset", "-c", lab.two_cpus[0], lab.stack.python, "-c", script]).pid
    time.sleep(0.5)
    waits = [
        wait
        for piece in recorded(lab, pid)["slices"]
        for wait in piece["waits"]
        if piece["tid"] == pid and wait["count"]
    ]
    assert sum(wait["count"] for wait in waits) > 100
    assert [wait for wait in waits if wait["who"]] == []


def test_a_job_that_reads_a_device_itself_waits_for_that_disk(lab):
    mount = SlowMount(lab, make_image(lab).parent, serial=True)
    disk = LoopDisk(lab, mount.path / "disk", "--direct-io=on")
    mount.slow_down(read_ms=20)
    read = ["dd", f"if={disk.device}", "of=/dev/null", "iflag=direct", "bs=64k", "count=100"]
    [job] = lab.diagnose_during(*read)["jobs"]
    verdict = job["verdict"]
    assert (verdict["reason"], verdict["subject"]) == ("slow_device", disk.name)
    assert job["stall_ratio"] > 0.8


def test_a_program_that_a_launchers_second_thread_becomes_is_still_timed(lab):
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    read = ["dd", f"if={mount.path}/data", "of=/dev/null", "bs=64k", "count=300"]
    script = (
        f"import os, threading; threading.Thread(target=os.execvp, args=['dd', {read}]).start()"
    )
    [job] = lab.diagnose_during(lab.stack.python, "-c", script)["jobs"]
    assert job["verdict"]["reason"] == "slow_filesystem" and job["stall_ratio"] > 0.7
