"""The newest Slurm on cgroup v2, whose cgroups do not have the job's number."""

import json
import pathlib

from lab.slurm import Slurm, summaries_in, training
from lab.system import WHYSTALL, run


def test_a_job_is_named_and_its_owner_gets_its_summary(lab):
    slurm = Slurm(lab)
    alice = slurm.alice
    # With an empty environment, as under `apptainer --cleanenv`.
    number = alice.submit("env -i " + training(decode_ms=60), "-J", "resnet", "--array=6")
    alice.await_training(number)
    [trainer] = alice.clocks(number)
    assert f"job_{number}" not in pathlib.Path(f"/proc/{trainer}/cgroup").read_text()
    [job] = alice.ask("diagnose", f"--job={number}_6", "--duration=6")["jobs"]
    assert (job["id"], job["name"], job["owner"]) == (f"slurm/{number}", "resnet", "alice")
    assert job["verdict"]["cause"] == "client_throttling"
    assert [one["id"] for one in alice.ask("diagnose", "--last=5")["jobs"]] == [job["id"]]
    assert slurm.bob.attempt("whystall", "summary", f"--job={number}").returncode == 2
    slurm.cancel_all()

    [summary] = summaries_in(alice, f"whystall-{number}_6/node1.json")
    assert (summary["id"], summary["cause"]) == (job["id"], "client_throttling")
    assert "STALLED" in alice.run("cat", f"whystall-{number}_6/node1.txt")
    assert "drain" not in slurm.state_of()


def test_the_owner_gets_a_flag_for_more_memory_and_root_a_command_that_works(lab):
    """On v2 Slurm sets memory.high and memory.max, and the lower one holds the job."""
    slurm = Slurm(lab, disk=lab.disk())
    alice = slurm.alice
    number = alice.train("--mem=56M", data="/disk/data", access="mmap", batch=64)

    def clock():
        [its_own] = alice.clocks(number).values()
        return its_own

    def diagnose(ask):
        """The verdict, and how many steps the loop took meanwhile."""
        report = ask("diagnose", f"--job=slurm/{number}", "--duration=6")
        end = report["end_unix_seconds"]
        return report["jobs"][0]["verdict"], len(clock().steps(end - 6, end))

    def as_root(*words):
        return json.loads(run(WHYSTALL, *words, "--json", slurm.agent.flag))

    def slow_down_after(epochs):
        slurm.disk.slow_down()
        enough = len(clock().phases["next"]) + 16 * epochs
        slurm.wait_for(lambda: len(clock().phases["next"]) >= enough, "the data to be read")
        slurm.disk.slow_down(read_ms=100)

    slow_down_after(epochs=2)
    starved, steps_before = diagnose(alice.ask)
    assert starved["reason"] == "memory_pressure"
    assert starved["fixes"][0]["request"] == {"name": "--mem", "value": "120M"}
    run("sh", "-c", diagnose(as_root)[0]["fixes"][0]["command"])
    slow_down_after(epochs=10)  # samples are drawn at random
    # On an emulated CPU, passing batches on is then a small stall of its own.
    cured, steps_after = diagnose(alice.ask)
    assert "memory_pressure" not in [cause["reason"] for cause in cured["causes"]]
    assert steps_after > 5 * max(steps_before, 1)
    slurm.cancel_all()
