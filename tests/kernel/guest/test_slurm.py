"""The newest Slurm on cgroup v2, whose cgroups do not have the job's number."""

import pathlib

from lab.slurm import Slurm, summaries_in, training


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
