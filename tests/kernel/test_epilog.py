"""`whystall summary`, and the Slurm epilog that runs it."""

import json
import os
import re
import signal
import subprocess
import time

import pytest

from lab.agent import NO_COLLECTORS, Agent
from lab.jobs import NAMED
from lab.system import ROOT, WHYSTALL, as_user, run

OWNER = 4343


def run_epilog(lab, agent, job, directory, owner=OWNER):
    """Returns the directory that it may use if the job's is closed."""
    settings, config, spare = (lab.directory / name for name in ["epilog", "epilog.yml", "spare"])
    config.write_text(f"control: {{socket: {agent.socket}}}")
    settings.write_text(f"WHYSTALL={WHYSTALL}\nCONFIG={config}\nSPARE_DIRECTORY={spare}\n")
    slurm = {"JOB_ID": job, "JOB_UID": owner, "JOB_GID": owner, "JOB_WORK_DIR": directory}
    variables = {f"SLURM_{name}": str(value) for name, value in slurm.items()}
    variables.update(SLURMD_NODENAME="gpu1", WHYSTALL_EPILOG_SETTINGS=str(settings))
    run(ROOT / "deploy/slurm/epilog", env=variables, timeout=30)
    return spare / str(owner)


def owners_directory(lab):
    directory = lab.new_directory("work")
    os.chown(directory, OWNER, OWNER)
    return directory


def test_the_owner_gets_the_whole_life_of_a_job(lab):
    agent, disk = Agent(lab, config="verdict: {window: 2s}"), lab.disk()
    cgroup = lab.cgroup(f"slurm/uid_{OWNER}/job_4711/step_0")
    job = lab.job(data=disk.data, name_hex=NAMED, cgroup=cgroup)
    disk.slow_down(read_ms=20)
    time.sleep(7)
    disk.slow_down()
    agent.wait_for(lambda s: s.select("verdict", cause="healthy"), "the stall to be over")
    job.stop()
    agent.wait_for(lambda s: not s.select("verdict"), "the job's end")

    summary = json.loads(run(WHYSTALL, "summary", "--job=4711", "--json", agent.flag))
    span = [summary[f"{edge}_unix_seconds"] for edge in ["start", "end"]]
    truth = job.truth(job.trainers[0], "next", *span) * (span[1] - span[0])
    stalled = summary["stall_ratio"] * summary["observed_seconds"]
    print(f"{stalled:.2f} s for {truth:.2f} s")
    assert stalled == pytest.approx(truth, abs=1) and summary["hops"]["endpoint"] > 0.8 * stalled
    assert (summary["id"], summary["healthy"]) == ("slurm/4711", False)

    work = owners_directory(lab)
    run_epilog(lab, agent, 4711, work)
    file = work / "whystall-4711/gpu1.txt"
    text = run(*as_user(OWNER), "cat", file)
    assert f"STALLED {summary['stall_ratio']:.0%} " in text
    kept = json.loads(run(*as_user(OWNER), "cat", file.with_suffix(".json")))
    assert kept["reason"] == "slow_device" and f"FIX    {kept['fixes'][0]['text']}" in text
    assert re.search(rf"^CAUSE .*slow_device.*{disk.name}", text, re.M) and "\nFIX " in text
    assert subprocess.run([*as_user(OWNER + 1), "cat", file], capture_output=True).returncode

    # A link to a file of root's is not followed, and the summary is not lost.
    precious = lab.directory / "precious"
    precious.write_text("root's")
    file.unlink()
    file.symlink_to(precious)
    spare = run_epilog(lab, agent, 4711, work)
    assert precious.read_text() == "root's"
    assert run(*as_user(OWNER), "cat", spare / "whystall-4711/gpu1.txt") == text

    # Nor is it lost on a mount that has taken the request and never answers.
    mount = lab.mount()
    mount.slow_down(getattr_ms=9000)
    start = time.monotonic()
    spare = run_epilog(lab, agent, 4711, mount.path, owner=0)
    assert time.monotonic() - start < 8.5
    assert (spare / "whystall-4711/gpu1.txt").read_text() == text


def test_the_epilog_never_fails_or_hangs(lab):
    agent, work = Agent(lab, *NO_COLLECTORS), owners_directory(lab)
    run_epilog(lab, agent, 1, work)
    run_epilog(lab, agent, "../1", work)
    agent.process.send_signal(signal.SIGSTOP)
    run_epilog(lab, agent, 1, work)
    agent.process.kill()
    run_epilog(lab, agent, 1, work)
    assert not list(work.iterdir())
