"""Real Slurm: what a job's owner is told, that it works, and what the epilog leaves."""

import json
import os
import shlex
import time

import pytest

from lab.lab import SETTLE_SECONDS, Lab
from lab.outcome import TOLERANCE_BESIDE_OTHERS
from lab.slurm import Slurm, summaries_in, training
from lab.system import WHYSTALL, run

pytestmark = pytest.mark.alone

# Two workers take 60 ms for a batch on one CPU, and 30 on two. A step takes 40.
STARVED = {"decode_ms": 7.5}


@pytest.fixture(scope="module")
def node():
    with Lab() as lab:
        yield Slurm(lab, disk=lab.disk(), config="recorder: {after: 2s}", spare_node=True)


@pytest.fixture
def slurm(node):
    yield node
    node.disk.slow_down()
    node.cancel_all()
    assert "drain" not in node.state_of(), "the epilog has drained the node"


def diagnose(user, number, *flags):
    """The job's report, after a check of its stall against the loop's own clock."""
    time.sleep(SETTLE_SECONDS)
    report = user.ask("diagnose", f"--job=slurm/{number}", "--duration=3", *flags)
    [job], end = report["jobs"], report["end_unix_seconds"]
    for rank in job["ranks"]:
        truth = user.clocks(number)[rank["pid"]].share("next", end - job["observed_seconds"], end)
        assert rank["stall_ratio"] == pytest.approx(truth, abs=TOLERANCE_BESIDE_OTHERS)
    return job


def printed_flag(job):
    fix = job["verdict"]["fixes"][0]
    flag = "{name}={value}".format(**fix["request"])
    assert flag in fix["text"].replace(",", " ").split()
    return flag


def assert_cured(before, after):
    assert after["verdict"]["cause"] == "healthy" and after["stall_ratio"] < 0.05
    predicted = before["verdict"]["fixes"][0]["speedup"]
    measured = 1 / (1 - before["stall_ratio"]) * (1 - after["stall_ratio"])
    assert predicted == pytest.approx(measured, rel=0.2)


def gist(verdict):
    return verdict["reason"], verdict["fixes"][0]["request"], verdict["code"][0]["function"]


def test_more_cpus_as_printed_end_the_stall_and_the_answer_is_the_same_afterwards(slurm):
    alice = slurm.alice
    time.sleep(3)  # an idle node, which must not count as idle CPUs of the job's
    number = alice.train("-J", "resnet", launcher="srun", **STARVED)
    live = diagnose(alice, number)
    assert gist(live["verdict"]) == ("cpu_bound", {"name": "--cpus-per-task", "value": "2"}, "burn")
    slurm.cancel_all()

    [summary] = summaries_in(alice, f"whystall-{number}/node1.json")
    assert gist(summary) == gist(live["verdict"])
    assert summary["time"] == pytest.approx(live["time"], abs=0.05)
    text = alice.run("cat", f"whystall-{number}/node1.txt")
    assert f"\nFIX    {summary['fixes'][0]['text']}\n" in text
    assert "\nTIME " in text and "steps.py" in text
    assert slurm.bob.attempt("cat", f"/home/alice/whystall-{number}/node1.txt").returncode != 0

    flag = printed_flag(live)
    assert_cured(live, diagnose(alice, alice.train(flag, launcher=f"srun {flag}", **STARVED)))

    [later] = alice.ask("diagnose", f"--job={number}", "--last=5m")["jobs"]
    assert gist(later["verdict"]) == gist(live["verdict"])
    for verdict in [live["verdict"], later["verdict"], summary["causes"][0]]:
        assert "0.0 of the job's 1 CPU" in verdict["evidence"][1]


def test_a_task_that_is_bound_to_one_of_its_cpus_is_told_to_unbind(slurm):
    alice, cpu = slurm.alice, min(os.sched_getaffinity(0))
    bound = diagnose(
        alice, alice.train("-c2", launcher=f"srun --cpu-bind=map_cpu:{cpu}", **STARVED)
    )
    assert printed_flag(bound) == "--cpu-bind=none"
    slurm.cancel_all()
    free = alice.train("-c2", launcher=f"srun {printed_flag(bound)}", **STARVED)
    assert_cured(bound, diagnose(alice, free))


def thrash(slurm, *flags):
    """Maps 64 MiB from a disk that is slow once all of that has been read."""
    slurm.disk.slow_down()
    number = slurm.alice.train(*flags, launcher="srun", data="/disk/data", access="mmap", batch=64)
    time.sleep(3)
    slurm.disk.slow_down(read_ms=2)
    return number


def test_more_memory_as_printed_ends_the_stall(slurm):
    alice = slurm.alice
    # From a directory in which she cannot write.
    number = thrash(slurm, "--mem=56M", "--chdir=/usr", "--output=/home/alice/slurm-%j.out")
    live = diagnose(alice, number)
    assert (live["verdict"]["reason"], printed_flag(live)) == ("memory_pressure", "--mem=120M")

    assert "echo" not in alice.run("whystall", "diagnose", "--last=3")

    # Root's command is run where the agent is, and cures the job as it runs.
    as_root = ["diagnose", "--json", f"--job=slurm/{number}", "--last=3", slurm.agent.flag]
    command = json.loads(run(WHYSTALL, *as_root))["jobs"][0]["verdict"]["fixes"][0]["command"]
    assert all("/whystall-sandbox-" in step for step in command.split("&&"))
    run("sh", "-c", command)
    slurm.disk.slow_down()
    time.sleep(2)
    slurm.disk.slow_down(read_ms=2)
    assert diagnose(alice, number)["verdict"]["cause"] == "healthy"
    slurm.cancel_all()

    spare = f"/var/log/whystall-jobs/{alice.uid}/whystall-{number}/node1"
    [summary] = summaries_in(alice, spare + ".json")
    assert summary["causes"][0]["reason"] == "memory_pressure"
    assert summary["fixes"][0]["request"]["name"] == "--mem"
    assert "echo" not in alice.run("cat", spare + ".txt", spare + ".json")

    run("dd", f"if={slurm.disk.data}", "iflag=nocache", "count=0")
    assert diagnose(alice, thrash(slurm, printed_flag(live)))["verdict"]["cause"] == "healthy"


def test_a_fast_disk_does_not_hide_that_more_memory_is_the_fix(slurm):
    """Most of the loss is then the CPU time of reading again."""
    alice, options = slurm.alice, {
        "data": "/disk/data",
        "access": "mmap",
        "batch": 64,
        "step_ms": 2,
    }
    run("dd", f"if={slurm.disk.data}", "iflag=nocache", "count=0")
    number = alice.train("--mem=56M", launcher="srun", **options)
    time.sleep(3)
    live = alice.ask("diagnose", f"--job={number}", "--duration=4")["jobs"][0]
    assert printed_flag(live) == "--mem=120M"
    slurm.cancel_all()
    [summary] = summaries_in(alice, f"whystall-{number}/node1.json")
    assert summary["fixes"][0]["request"] == {"name": "--mem", "value": "120M"}

    again = alice.train(printed_flag(live), launcher="srun", **options)
    time.sleep(3)
    [after] = alice.ask("diagnose", f"--job={again}", "--duration=3")["jobs"]
    lost = [job["stall_ratio"] / (1 - job["stall_ratio"]) for job in [live, after]]
    assert lost[1] < lost[0] / 2


def test_a_step_with_an_empty_environment_keeps_its_jobs_names_to_its_own_end(slurm):
    alice = slurm.alice
    step = "srun -n2 timeout 14 env -i /usr/bin/" + training(workers=4, **STARVED)
    number = alice.submit(step, "-J", "clean", "-n2", "--array=3")
    alice.await_training(number, ranks=2)
    task = f"{number}_3"
    for name in [task, "clean", f"{task}.0"]:
        [job] = alice.ask("diagnose", f"--job={name}", "--duration=2")["jobs"]
        assert (job["alias"], len(job["ranks"]), job["verdict"]["reason"]) == (task, 2, "cpu_bound")
    slurm.wait_for(lambda: not slurm.queue(), "the job to end")
    assert "STALLED" in alice.run("cat", f"whystall-{task}/node1.txt")


def test_a_hog_on_the_jobs_cpu_is_the_cause_live_and_afterwards(slurm):
    alice, bob = slurm.alice, slurm.bob
    victim, busy = alice.train(decode_ms=4), bob.train(workers=4, **STARVED)
    [cpu] = os.sched_getaffinity(min(alice.clocks(victim)))
    hogs = [slurm.lab.spawn(["taskset", "-c", cpu, "sha256sum", "/dev/zero"]) for _ in range(3)]
    try:
        live = diagnose(alice, victim)["verdict"]
        # Bob's workers are as busy, but on another CPU.
        [seen] = slurm.operator.ask("diagnose", f"--job=slurm/{victim}", "--last=3")["jobs"]
        assert (
            "sha256sum" in seen["verdict"]["advice"] and "python" not in seen["verdict"]["advice"]
        )
        assert verdicts_on(slurm.operator) == {
            f"slurm/{victim}": "cpu_contention",
            f"slurm/{busy}": "cpu_bound",
        }
        assert diagnose(bob, busy)["verdict"]["reason"] == "cpu_bound"
        slurm.cancel_all()
    finally:
        for hog in hogs:
            hog.kill()

    [summary] = summaries_in(alice, f"whystall-{victim}/node1.json")
    [later] = alice.ask("diagnose", f"--job={victim}", "--last=5m")["jobs"]
    for verdict in [live, summary, later["verdict"]]:
        assert verdict["reason"] == "cpu_contention" and verdict["causes"][0]["share"] > 0.75
        assert verdict["fixes"][0]["setting"] == "other_processes"
        assert "another job" in verdict["fixes"][0]["text"]
        assert "sha256sum" not in json.dumps(verdict)


def test_each_run_of_a_requeued_job_leaves_its_ranks_figures(slurm):
    alice = slurm.alice
    slow = "$((SLURM_PROCID && !${SLURM_RESTART_COUNT:-0} ? 10 : 0))"
    number = alice.train("-n2", "--requeue", launcher="srun", ranks=2, decode_ms=slow)
    live = diagnose(alice, number)
    assert [rank["stall_ratio"] > 0.3 for rank in live["ranks"]] == [False, True]
    slurm.operator.run("scontrol", "requeue", number)
    file = f"whystall-{number}/node1.json"
    slurm.wait_for(lambda: slurm.state_of() == "idle", "the first run to end")
    [first] = summaries_in(alice, file)
    slurm.operator.run("scontrol", "update", f"job={number}", "StartTime=now+6")
    alice.await_training(number, ranks=4)
    assert diagnose(alice, number)["verdict"]["cause"] == "healthy"
    slurm.cancel_all()

    kept, second = summaries_in(alice, file)
    assert alice.run("cat", f"whystall-{number}/node1.txt").count("\nTIME ") == 2
    assert kept == first and second["start_unix_seconds"] == first["start_unix_seconds"]
    assert [(rank["rank"], rank["reason"]) for rank in first["by_rank"]] == [
        (0, None),
        (1, "cpu_bound"),
    ]
    assert first["by_rank"][1]["time"] == pytest.approx(live["ranks"][1]["time"], abs=0.05)
    lost = [one["stall_ratio"] * one["observed_seconds"] for one in [first, second]]
    assert (second["ranks"], second["worst_rank"]) == (2, 1)
    assert lost[1] == pytest.approx(lost[0], abs=1.5)
    assert second["observed_seconds"] > first["observed_seconds"] + 3


def verdicts_on(user, *selection, window="--duration=2"):
    """By the ID that squeue shows."""
    jobs = user.ask("diagnose", window, *selection)["jobs"]
    return {job["alias"] or job["id"]: job["verdict"]["reason"] for job in jobs}


def test_an_array_is_known_by_its_tasks_and_its_name_but_only_to_its_owner(slurm):
    alice, bob = slurm.alice, slurm.bob
    script = training(decode_ms="$((SLURM_ARRAY_TASK_ID == 6 ? 10 : 0))")
    array = alice.submit(script, "-J", "sweep", "--array=6-7")
    stalled, healthy = f"{array}_6", f"{array}_7"
    slurm.wait_for(lambda: len(set(slurm.queue().values())) == 2, "both tasks to start")
    numbers = slurm.queue()
    assert numbers[healthy] == array  # so the array's number alone is ambiguous
    for number in numbers.values():
        alice.await_training(number)
    time.sleep(SETTLE_SECONDS)

    both = {stalled: "cpu_bound", healthy: None}
    assert verdicts_on(alice, f"--job={stalled}") == {stalled: "cpu_bound"}
    for selection in [[f"--job={array}"], ["--job=sweep"], []]:
        assert verdicts_on(alice, *selection) == both
    assert alice.ask("summary", f"--job={array}")["alias"] == stalled
    [(labels, _)] = slurm.agent.scrape().select("workload_info", alias=stalled)
    assert (labels["name"], labels["owner"]) == ("sweep", "alice")
    assert labels["workload"] == f"slurm/{numbers[stalled]}"
    for command in [["summary"], ["diagnose", "--last=1m"], ["diagnose", "--duration=1"]]:
        assert bob.attempt("whystall", *command, f"--job={array}").returncode == 2
    slurm.cancel_all()

    for task, reason in both.items():
        [summary] = summaries_in(alice, f"whystall-{task}/node1.json")
        assert (summary["alias"], summary["reason"], summary["others"]) == (task, reason, [])
        assert f"{task} sweep by alice" in alice.run("cat", f"whystall-{task}/node1.txt")
    assert alice.ask("summary", f"--job={stalled}")["reason"] == "cpu_bound"
    assert alice.ask("summary", f"--job={array}")["alias"] == stalled
    assert verdicts_on(alice, f"--job={array}", window="--last=5m") == both
    assert verdicts_on(alice, f"--job={numbers[stalled]}", window="--last=5m") == {
        stalled: "cpu_bound"
    }
    assert verdicts_on(alice, window="--last=5m").items() >= both.items()
    its_id = json.dumps(labels["workload"])
    slurm.wait_for(lambda: its_id in json.dumps(alice.ask("incidents")), "its incident")
    assert its_id not in json.dumps(bob.ask("incidents"))


def test_a_step_is_known_by_its_number_and_a_job_asks_about_itself(slurm):
    alice = slurm.alice
    steps = [f"srun --exact -n1 {training(decode_ms=ms)} &" for ms in [0, 10]]
    asking = "until [[ -e go ]]; do sleep 0.2; done; whystall diagnose --json --duration=2 >seen"
    number = alice.submit("\n".join([steps[0], "sleep 1", steps[1], asking]), "-n2")
    other = alice.train("--partition=spare", decode_ms=0)
    alice.await_training(number, ranks=2)
    time.sleep(SETTLE_SECONDS)
    job = f"slurm/{number}"
    assert verdicts_on(alice, f"--job={number}.0") == {job: None}
    assert verdicts_on(alice, f"--job={number}.1") == {job: "cpu_bound"}

    alice.run("touch", "go")
    slurm.wait_for(lambda: list(slurm.queue().values()) == [other], "the job to end")
    [seen] = json.loads(alice.run("cat", "seen"))["jobs"]
    assert (seen["id"], seen["owner"], len(seen["ranks"])) == (job, "alice", 2)


def test_a_heterogeneous_job_is_known_by_its_components(slurm):
    alice = slurm.alice
    # Both nodes are this machine, so each component keeps to a CPU of its own.
    cpus = sorted(os.sched_getaffinity(0))[:2]
    pinned = f"cpus=({cpus[0]} {cpus[1]}); exec taskset -c ${{cpus[SLURM_PROCID]}} "
    task = pinned + training(decode_ms="$((SLURM_PROCID * 10))")
    script = ["#SBATCH -n1 --exclusive", "#SBATCH hetjob", "#SBATCH -n1 --exclusive -p spare"]
    script.append(f"srun --het-group=0,1 --cpu-bind=none bash -c {shlex.quote(task)}")
    number = alice.submit("\n".join(script))
    alice.await_training(number, ranks=2)
    time.sleep(SETTLE_SECONDS)
    first, second = f"{number}+0", f"{number}+1"
    assert verdicts_on(alice, f"--job={second}") == {second: "cpu_bound"}
    assert verdicts_on(alice, f"--job={number}") == {first: None, second: "cpu_bound"}
    slurm.cancel_all()
    [summary] = summaries_in(alice, f"whystall-{second}/node2.json")
    assert summary["fixes"][0]["text"].startswith("take out the taskset")
