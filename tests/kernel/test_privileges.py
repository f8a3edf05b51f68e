"""The table in docs/deployment.md, tried as one user on the job of another."""

import json
import re
import subprocess
import types

import pytest

from lab.agent import Agent
from lab.jobs import NAMED
from lab.system import ROOT, as_user, run

UNIT = (ROOT / "deploy/systemd/whystall.service").read_text()
ALL = re.search(r"^AmbientCapabilities=(.*)", UNIT, re.M)[1].replace("CAP_", "").split()
AGENT_USER = 4242
# The lab's files are root's.
OTHER_USER = types.SimpleNamespace(prefix=as_user(4343, "DAC_OVERRIDE"))


def try_with(lab, capabilities, *arguments):
    command = [*as_user(AGENT_USER, *capabilities), lab.public_binary(), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def without(*names):
    return [name for name in ALL if name not in names]


@pytest.mark.parametrize(
    "missing, collector, state",
    [
        ("BPF", "sched", "unsupported"),
        ("PERFMON", "block", "unsupported"),
        ("SYS_PTRACE", "sched", "active"),
        ("DAC_READ_SEARCH", "sched", "active"),
        ("SYS_PTRACE", "python", "active"),
        ("CHECKPOINT_RESTORE", "cuda", "unsupported"),
    ],
)
def test_doctor_names_the_one_that_is_missing(lab, missing, collector, state):
    held = without(missing, "SYS_ADMIN")  # which would stand in for some
    collectors = json.loads(try_with(lab, held, "doctor", "--json").stdout)["collectors"]
    [found] = [entry for entry in collectors if entry["name"] == collector]
    assert found["state"] == state and re.findall(r"CAP_(\w+)", found["reason"]) == [missing]
    lacks = try_with(lab, held, "doctor").stdout.partition("LACKS")[2]
    assert re.findall(r"CAP_(\w+)", lacks) == [missing, "SYS_ADMIN"]


def test_two_give_the_verdict_and_two_more_the_name(lab):
    disk = lab.disk()
    disk.slow_down(read_ms=12)
    job = lab.job(data=disk.data, name_hex=NAMED, host=OTHER_USER, environment={"SLURM_JOB_ID": 7})
    for more, is_named in [
        ([], False),
        (["SYS_PTRACE"], False),
        (["SYS_PTRACE", "DAC_READ_SEARCH"], True),
    ]:
        done = try_with(lab, ["BPF", "PERFMON", *more], "diagnose", "--json", "--duration=2")
        report = json.loads(done.stdout)
        outcome = lab.expect(job, "endpoint_saturation/slow_device", report, subject=disk.name)
        assert (outcome.job["id"] == "slurm/7") == is_named, more


def test_the_network_needs_no_more_and_is_probed_without_raw_sockets(lab):
    done = try_with(lab, ["BPF", "PERFMON"], "doctor", "--json", "--collector.net")
    assert done.returncode == 0
    trace = ["path", "127.0.0.1", "--duration=0.5"]
    assert try_with(lab, [], *trace).returncode == 0
    assert "CAP_NET_RAW" in try_with(lab, [], *trace, "--tcp").stderr
    assert try_with(lab, ["NET_RAW"], *trace, "--tcp").returncode == 0


def test_an_agent_without_sys_admin_probes_cuda_and_serves_its_group_and_the_owner(lab):
    lab.gpu()
    run("chmod", "-R", "a+rwX", lab.variables["STAND_IN_GPU"])
    lab.job(name_hex=NAMED, host=OTHER_USER, copy="pageable", copy_ms=40)
    state = lab.new_directory("state")
    state.chmod(0o777)
    socket = f"--control.socket={state}/socket"
    agent = Agent(
        lab,
        "--collector.cuda",
        "--control.group=4444",
        socket,
        state=state,
        prefix=as_user(AGENT_USER, *without("SYS_ADMIN")),
        program=lab.public_binary(),
    )
    agent.wait_for(lambda s: s.select("verdict", reason="slow_copy"), "the verdict")
    for user, jobs in [(4444, 1), (4343, 1), (4545, 0)]:
        report = run(*as_user(user), lab.public_binary(), "diagnose", "--json", "--last=1m", socket)
        assert len(json.loads(report)["jobs"]) == jobs
