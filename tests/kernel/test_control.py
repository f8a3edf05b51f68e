"""Commands that use the agent."""

import json
import os
import signal
import socket
import subprocess
import time

import pytest

from lab.agent import NO_DISCOVERY, Agent, descriptor_facts, tracepoints
from lab.system import NOBODY, ROOT, WHYSTALL, run, wait_for


def has_uprobes(agent):
    kinds = [facts.get("link_type", "") for facts in descriptor_facts(agent.process.pid)]
    return any("probe" in kind or "perf" in kind for kind in kinds)


def test_the_agent_watches_a_selected_job_for_as_long_as_the_command_runs(lab):
    lab.gpu()
    agent = Agent(lab, NO_DISCOVERY)
    job = lab.job(copy="pageable", copy_ms=40, step_ms=40)
    selector, file = f"--pid={job.trainers[0]}", lab.directory / "job.wsr"
    command = lab.spawn(
        [WHYSTALL, "diagnose", "--json", "--duration=1h", "--record", file, agent.flag, selector],
        stdout=subprocess.PIPE,
    )
    agent.wait_for(
        lambda s: s.total("cuda_calls_total") and s.total("trainer_seconds_total") > 3, "probes"
    )
    assert has_uprobes(agent)
    assert not [facts for facts in descriptor_facts(command.pid) if "prog_id" in facts]
    command.send_signal(signal.SIGINT)
    report = json.loads(command.communicate(timeout=20)[0])
    assert report["jobs"][0]["verdict"]["reason"] == "slow_copy"
    assert lab.replay(file) == report

    wait_for(
        lambda: "sched_switch" not in tracepoints(agent.process.pid), "the job to be let go", 15
    )
    wait_for(lambda: not has_uprobes(agent), "the uprobes to go", 60)
    assert job.count_training() == 1
    agent.process.terminate()
    assert agent.process.wait(20) == 0 and agent.incidents() == []


def test_a_command_keeps_its_own_settings_and_says_if_the_agent_goes(lab):
    selector = f"--pid={lab.job(nap_ms=25).trainers[0]}"
    agent = Agent(lab, selector, config="verdict: {threshold: 0.95}")
    config, file = lab.directory / "own.yml", lab.directory / "job.wsr"
    config.write_text("collectors: {cuda: false}")
    time.sleep(2)
    flags = ["--json", "--duration=1h", "--config.file", config, "--record", file, agent.flag]
    command = lab.spawn([WHYSTALL, "diagnose", *flags], stdout=subprocess.PIPE)
    wait_for(file.exists, "the recording")
    time.sleep(2.2)
    agent.process.terminate()
    report = json.loads(command.communicate(timeout=20)[0])
    assert command.returncode == 1 and "agent went away" in report["blind_spots"][0]["why"]
    assert "cuda" in [spot["collector"] for spot in report["blind_spots"]]
    assert report["jobs"][0]["verdict"]["cause"] != "healthy"

    replayed = lab.replay(file, "--last=1h")
    assert "cut short" in replayed["blind_spots"][0]["why"] and replayed["jobs"] == report["jobs"]
    kept = file.read_bytes()
    copy = ["diagnose", "--from", ROOT / "tests/data/recordings-v1/healthy.wsr", "--record", file]
    assert subprocess.run([WHYSTALL, *copy, "--job=9"], capture_output=True).returncode == 2
    assert file.read_bytes() == kept


@pytest.mark.quick
def test_a_selection_shows_its_job_alone_and_leaves_the_agents_own_watched(lab):
    own = lab.job(cgroup=lab.cgroup("slurm/uid_0/job_1"))
    agent = Agent(lab, "--job=1")
    mount = lab.mount()
    mount.slow_down(read_ms=20)

    def jobs(*flags):
        return json.loads(run(WHYSTALL, "diagnose", "--json", agent.flag, *flags))["jobs"]

    [job] = jobs("--", "dd", f"if={mount.path}/data", "of=/dev/null", "bs=64k", "count=60")
    assert job["verdict"]["reason"] == "slow_filesystem" and job["hops"]["endpoint"] >= 60 * 0.02
    [job] = jobs("--duration=0.5", f"--pid={own.trainers[0]}")
    assert job["id"] == "slurm/1" and 0.5 <= job["observed_seconds"] < 1
    time.sleep(2)
    for selector in ["--job=1", f"--pid={os.getppid()}"]:
        [job] = jobs("--last=1", selector)
        assert job["id"] == "slurm/1" and job["observed_seconds"] >= 1
    for flags, words in [
        (["--job=2"], "belongs to job '2'"),
        (["--job=2", "--last=1m"], "matches no job"),
    ]:
        done = subprocess.run(
            [WHYSTALL, "diagnose", agent.flag, *flags], capture_output=True, text=True
        )
        assert done.returncode == 2 and words in done.stderr


@pytest.mark.quick
def test_with_owners_turned_off_only_root_and_the_group_are_served(lab):
    agent = Agent(lab, "--control.group=4242", config="control: {owners: false}")

    def ask(*identity):
        command = [*identity, lab.public_binary(), "diagnose", "--last=1m", agent.flag]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0 or (
            "only root and the members" in done.stderr and not done.stdout
        )
        return done.returncode

    assert ask("setpriv", "--reuid=65534", "--regid=65534", "--groups=7,4242") == 0
    assert ask("setpriv", "--reuid=65534", "--regid=4242", "--clear-groups") == 0
    assert ask(*NOBODY) == 3
    agent.socket.chmod(0o666)  # the agent checks for itself
    assert ask(*NOBODY) == 3


def test_bad_and_stuck_clients_hold_up_nothing(lab):
    agent = Agent(lab)

    def connect():
        link = lab.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        link.settimeout(15)
        link.connect(str(agent.socket))
        return link

    def ask(*flags):
        return subprocess.run(
            [WHYSTALL, "diagnose", agent.flag, *flags], capture_output=True, text=True, timeout=20
        )

    stopped = lab.spawn([WHYSTALL, "top", agent.flag], stdout=subprocess.PIPE)
    stopped.stdout.readline()
    stopped.send_signal(signal.SIGSTOP)
    babbler = connect()
    babbler.sendall(b"GET / HTTP/1.1\r\n" * 10)
    assert babbler.makefile("rb").read()[12] == 7  # a block with an error, and then the end
    silent = [connect() for _ in range(15)]
    assert "serves 16 commands already" in ask("--last=1m").stderr
    assert silent[-1].makefile("rb").read().startswith(b"\x89WHYSTL")  # and is hung up on
    assert ask("--last=1m").returncode == 0 and agent.scrape().total("snapshot_age_seconds") < 2

    # A second agent leaves the socket to the first, and a killed one is not waited for.
    Agent(lab, agent.flag).process.terminate()
    assert ask("--last=1m").returncode == 0
    agent.process.kill()
    agent.process.wait()
    assert ask("--last=1m").returncode == 3 and ask("--duration=0.2").returncode == 0
    Agent(lab, agent.flag)
    assert ask("--last=1m").returncode == 0
