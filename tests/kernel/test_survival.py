"""An agent that is stopped or killed."""

import pathlib
import signal
import subprocess
import time

import pytest

from lab.agent import Agent, descriptor_facts
from lab.jobs import NAMED
from lab.storage import LoopDisk, make_image, witness_completions
from lab.system import run, wait_for

FORKS = 20_000


def test_totals_stay_right_across_a_stop_of_ten_seconds(lab):
    disk, counted = lab.disk(), LoopDisk(lab, make_image(lab))
    disk.slow_down(read_ms=12)
    job = lab.job(data=disk.data, name_hex=NAMED)
    agent = Agent(lab)
    witnessed = witness_completions(lab, counted)

    def totals():
        scrape = agent.scrape()
        return [scrape.total(f"{name}_seconds_total") for name in ["trainer", "stall"]]

    first = agent.wait_for(lambda s: s.select("verdict", reason="slow_device"), "the verdict")
    start, (watched, stalled) = time.time(), totals()
    agent.process.send_signal(signal.SIGSTOP)
    run("dd", f"if={counted.device}", "of=/dev/null", "iflag=direct", "bs=4k", "count=20000")
    time.sleep(max(0, start + 10 - time.time()))
    agent.process.send_signal(signal.SIGCONT)

    wait_for(lambda: totals()[0] > watched + 11, "the time to be accounted for", 8)
    end, (watched_now, stalled_now), scrape = time.time(), totals(), agent.scrape()
    measured = (stalled_now - stalled) / (watched_now - watched)
    truth = job.truth(job.trainers[0], "next", start, end)
    print(f"{watched_now - watched:.1f} s of {end - start:.1f}; {measured:.3f} for {truth:.3f}")
    assert measured == pytest.approx(truth, abs=0.05)
    requests = scrape.total("block_requests_total", device=counted.name, op="read")
    assert 19_900 < witnessed() <= requests <= 20_000
    assert scrape.dropped_events() == 0 and not scrape.fallen_since(first)
    assert scrape.select("verdict", reason="slow_device")


def test_what_does_not_fit_while_it_is_stopped_is_counted(lab):
    script = f"""
import threading, time
input()
for _ in range({FORKS}):
    thread = threading.Thread()
    thread.start()
    thread.join()
print(flush=True)
time.sleep(600)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    storm = lab.spawn([lab.stack.python, "-c", script], **pipes)
    agent = Agent(lab, f"--pid={storm.pid}")
    agent.wait_for(lambda s: s.total("trainer_seconds_total"), "the job")
    agent.process.send_signal(signal.SIGSTOP)
    storm.stdin.write(b"\n")
    storm.stdout.readline()
    agent.process.send_signal(signal.SIGCONT)
    scrape = agent.wait_for(lambda s: s.dropped_events() > 1000, "the loss")
    print(scrape.total("events_lost_total"), "events lost")
    lab.job(name_hex=NAMED, decode_ms=15, environment={"SLURM_JOB_ID": 7})
    agent.wait_for(lambda s: s.select("verdict", workload="slurm/7"), "the next job")


def is_in_the_kernel(kind, number):
    command = ["bpftool", kind, "show", "id", number]
    return subprocess.run(command, capture_output=True).returncode == 0


def test_a_killed_agent_leaves_nothing_and_the_job_goes_on(lab):
    lab.gpu()
    disk = lab.disk()
    disk.slow_down(read_ms=12)
    job = lab.job(data=disk.data, name_hex=NAMED, copy="pageable")
    files = [
        *pathlib.Path("/proc/sys/kernel").glob("*_stats*"),
        *pathlib.Path("/proc/sys/kernel").glob("sched_*"),
        *pathlib.Path("/proc/sys/net/core").glob("bpf_*"),
        *(disk.sysfs / "queue" / name for name in ["iostats", "scheduler", "nr_requests"]),
    ]

    def settings():
        return [[file.read_text() for file in files], run("tc", "qdisc"), run("findmnt", "-r")]

    before = settings()
    agent = Agent(lab, "--collector.cuda")
    agent.wait_for(
        lambda s: s.total("cuda_calls_total") and s.select("verdict", reason="slow_device"),
        "every hook to be in use",
    )
    held = {
        (kind, facts[kind + "_id"])
        for facts in descriptor_facts(agent.process.pid)
        for kind in ["prog", "map", "link"]
        if kind + "_id" in facts
    }
    assert len(held) > 50 and all(is_in_the_kernel(*one) for one in held)
    agent.process.kill()
    agent.process.wait()
    wait_for(lambda: not any(is_in_the_kernel(*one) for one in held), "its objects to go", 60)
    assert settings() == before
    steps = job.truth_files()[0].stat().st_size
    wait_for(lambda: job.truth_files()[0].stat().st_size > steps + 500, "the job to go on")
