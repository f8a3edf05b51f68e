"""One user can neither blind the agent to another's job, nor get into that job's outputs."""

import time

import pytest

from lab.agent import Agent
from lab.marked import MARKED_PORT, MARKER, MarkedJob, inflated, outputs_of
from lab.neighbours import (
    JOB,
    WORKLOAD,
    ask,
    crowd,
    shares_exceeded,
    stall_and_truth,
    sweep,
    victim,
)
from lab.network import SERVER
from lab.system import BUILD, WHYSTALL, run, wait_for


def stalled_on_a_mount(lab):
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    return victim(lab, data=mount.path / "data")


@pytest.mark.alone
@pytest.mark.parametrize(
    "kind, number, lost",
    [
        pytest.param("threads", 3000, "threads were not watched", marks=pytest.mark.quick),
        ("processes", 3000, "threads were not watched"),
        ("churn", 1, "short-lived threads"),
    ],
)
def test_who_is_over_its_share_loses_detail_and_nobody_else_does(lab, kind, number, lost):
    agent = Agent(lab)
    hog = crowd(lab, kind, number, {"SLURM_JOB_ID": 1})
    agent.wait_for(lambda s: s.select("verdict", workload="slurm/1"), "the neighbour")
    job = stalled_on_a_mount(lab)
    agent.wait_for(lambda s: s.select("verdict", workload=WORKLOAD), "the job")
    report = ask(agent, f"--job={JOB}", "--duration=3")
    stall, truth = stall_and_truth(job, report)
    assert stall == pytest.approx(truth, abs=0.02)
    assert report["jobs"][0]["verdict"]["reason"] == "slow_filesystem"
    assert not [spot for spot in report["blind_spots"] if spot["collector"] == "sched"]

    told = shares_exceeded(ask(agent, f"--pid={hog.pid}", "--last=3"))
    assert any(lost in why for why in told), told


@pytest.mark.alone
def test_a_job_with_too_many_threads_keeps_the_ones_that_matter(lab):
    """Its idle threads are the oldest, so they would get all the room if age decided."""
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    script = f'{BUILD / "crowd"} idle 4000 & sleep 6; exec "$@"'
    job = victim(
        lab, data=mount.path / "data", workers=0, threads=2, prefix=["sh", "-c", script, "sh"]
    )
    agent = Agent(lab, f"--job={JOB}")
    agent.wait_for(lambda s: s.select("verdict", reason="slow_filesystem"), "the verdict")
    report = ask(agent, f"--job={JOB}", "--duration=3")
    stall, truth = stall_and_truth(job, report)
    assert stall == pytest.approx(truth, abs=0.02)
    assert report["jobs"][0]["verdict"]["reason"] == "slow_filesystem"
    assert any("idle threads were not watched" in why for why in shares_exceeded(report))
    assert not shares_exceeded(lab.diagnose(job)), "alone, it is watched whole"


@pytest.mark.alone
def test_a_stall_after_a_sweep_has_its_series_and_its_incident(lab):
    agent = Agent(lab, config="recorder: {after: 0}")
    sweep(lab, 160, at_once=80)
    agent.wait_for(lambda s: s.total("incidents_total", outcome="skipped"), "the quota's end")
    job = stalled_on_a_mount(lab)
    scrape = agent.wait_for(
        lambda s: s.total("stall_seconds_total", workload=WORKLOAD, reason="slow_filesystem") > 1.5,
        "the job's own series",
    )
    assert scrape.select("verdict", workload=WORKLOAD, reason="slow_filesystem")
    job.stop()
    wait_for(lambda: WORKLOAD in [one["job"] for one in agent.incidents()], "its incident", 15)
    assert "slow_filesystem" in run(WHYSTALL, "summary", agent.flag, f"--job={JOB}")


def test_another_user_who_takes_a_jobs_id_does_not_join_it(lab):
    job = victim(lab)
    intruder = crowd(lab, "job", 60, {"SLURM_JOB_ID": JOB})
    agent = Agent(lab)
    agent.wait_for(lambda s: s.select("verdict", workload=f"process/{intruder.pid}"), "both")
    [found] = [one for one in ask(agent, "--last=2")["jobs"] if one["id"] == WORKLOAD]
    assert [rank["pid"] for rank in found["ranks"]] == job.trainers


@pytest.mark.alone
def test_time_that_has_left_the_frames_is_still_reported_and_recorded(lab):
    agent = Agent(lab, config="recorder: {memory: 256KiB}")
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    job = victim(lab, data=mount.path / "data")
    crowd(lab, "threads", 200)
    began = time.time()
    time.sleep(12)
    mount.slow_down()
    wait_for(
        lambda: agent.scrape().total("history_frame_seconds") < time.time() - began - 15,
        "the stall's frames to go",
    )
    file = lab.directory / "past.wsr"
    report = ask(agent, f"--job={JOB}", "--last=1h", f"--record={file}", "--threshold=0.05")
    stall, truth = stall_and_truth(job, report)
    assert report["jobs"][0]["observed_seconds"] > time.time() - began - 4
    assert stall == pytest.approx(truth, abs=0.02)
    assert report["jobs"][0]["verdict"]["subject"] == str(mount.path)
    assert "history reaches back only" in report["blind_spots"][0]["why"]
    [replayed] = lab.replay(file)["jobs"]
    assert replayed["stall_ratio"] == pytest.approx(stall, abs=1e-4)
    assert "slow_filesystem" in run(WHYSTALL, "top", f"--from={file}")


def assert_unmarked(outputs):
    assert {name for name, text in outputs.items() if MARKER in text} == set()
    assert f"{SERVER}:{MARKED_PORT}" not in outputs["json"] + outputs["html"]


@pytest.mark.quick
def test_one_jobs_outputs_hold_nothing_of_another(lab):
    store, shared = lab.store(), lab.mount()
    store.slow_down(10)
    shared.slow_down(read_ms=20)
    agent = Agent(lab, config="recorder: {after: 0}")
    job = victim(lab, data=shared.path / "data", cgroup=lab.cgroup("plain"))
    MarkedJob(lab, store, shared)
    agent.wait_for(
        lambda s: sum(value > 1 for _, value in s.select("rank_stall_seconds_total")) == 2, "both"
    )

    everything, recording = outputs_of(lab, agent.flag, "--last=2")
    for part in [f"{MARKER}.py", f"{MARKER}_function", "/own", "/shared", f"/{MARKER}"]:
        assert part in everything["recording"]
    assert f"{SERVER}:{MARKED_PORT}" in everything["json"]

    for source in [
        [agent.flag, "--last=2"],
        [f"--from={recording}"],
        ["--no-agent", "--duration=1"],
    ]:
        outputs, _ = outputs_of(lab, f"--job={JOB}", *source)
        assert_unmarked(outputs)
        assert str(shared.path) in outputs["text"]
    job.stop()
    [incident] = wait_for(
        lambda: [one for one in agent.incidents() if one["job"] == WORKLOAD], "its incident", 15
    )
    assert MARKER not in inflated(incident["file"]) and str(shared.path) in inflated(
        incident["file"]
    )
    assert MARKER not in run(WHYSTALL, "summary", "--json", agent.flag, f"--job={JOB}")
