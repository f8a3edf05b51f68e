"""What a member of the agent's group cannot do to the agent, or to another member."""

import json
import os
import pathlib
import subprocess
import time

import pytest

from lab.agent import NO_DISCOVERY, Agent
from lab.system import WHYSTALL, run, wait_for

# It opens that many connections, says so, and keeps them. With none, it connects without end.
CALLER = """
import socket, sys, time
def call():
    link = socket.socket(socket.AF_UNIX)
    link.connect(sys.argv[1])
    return link
links = [call() for _ in range(int(sys.argv[2]))]
print(flush=True)
while not links:
    call().close()
time.sleep(60)
"""


def member(user):
    return ["setpriv", f"--reuid={user}", "--regid=4242", "--clear-groups"]


def start(lab, **options):
    return Agent(lab, "--control.group=4242", NO_DISCOVERY, **options)


def diagnose(lab, agent, *flags, user=1001):
    return [*member(user), lab.public_binary(), "diagnose", "--json", agent.flag, *flags]


def ask(lab, agent, *flags, user=1001):
    command = diagnose(lab, agent, *flags, user=user)
    return subprocess.run(command, capture_output=True, text=True, timeout=20)


def call(lab, agent, connections):
    command = [*member(1001), "/usr/bin/python3", "-c", CALLER, agent.socket, connections]
    lab.spawn(command, stdout=subprocess.PIPE).stdout.readline()


@pytest.mark.quick
def test_a_cgroups_name_leads_nowhere_but_to_a_cgroup(lab):
    cgroup, covered = lab.cgroup("slurm/uid_0/job_1"), lab.cgroup("slurm/covered")
    lab.job(cgroup=cgroup)
    private, dead = lab.new_directory("private"), lab.mount()
    (private / "there").mkdir()
    os.mkfifo(private / "there/cgroup.procs")
    run("mount", "--bind", dead.path, covered.cpu)
    lab.cleanup.callback(run, "umount", "--lazy", covered.cpu)
    agent = start(lab)
    dead.freeze()

    up = f"{cgroup.cpu}{'/..' * len(cgroup.cpu.parts)}"
    for name in [
        f"{up}{private}/there",
        f"{up}{private}/absent",
        f"/{'../' * 9}{private}/there",
        f"{covered.cpu}",
        f"{covered.cpu}/data",
    ]:
        done = ask(lab, agent, "--duration=0.1", f"--cgroup={name}")
        assert done.returncode == 2 and f"there is no cgroup '{name}'" in done.stderr
    assert "is too long" in ask(lab, agent, "--cgroup=" + "a" * 100_000).stderr

    inside = cgroup.path_in_hierarchy()
    spellings = [cgroup.cpu, inside, inside[1:] + "/", f"{cgroup.cpu}/..//./job_1"]
    for name in [*spellings, covered.cpu.parent]:
        done = ask(lab, agent, "--duration=0.2", f"--cgroup={name}")
        assert [job["id"] for job in json.loads(done.stdout)["jobs"]] == ["slurm/1"], name


def test_a_process_that_joins_a_selected_cgroup_later_is_watched(lab):
    cgroup, agent = lab.cgroup("slurm/uid_0/job_1"), start(lab)
    lab.spawn(diagnose(lab, agent, "--duration=1h", f"--cgroup={cgroup.cpu}"))
    time.sleep(1)
    lab.job(cgroup=cgroup)
    agent.wait_for(lambda s: s.total("trainer_seconds_total", workload="slurm/1"), "the job")


def test_a_search_that_hangs_holds_up_nothing_else(lab):
    # The search for a job asks each process's pod for its name, which is in the folder of logs.
    lab.spawn(["sleep", "60"], cgroup=lab.cgroup("kubepods/pod" + "a" * 32))
    logs = lab.mount()
    agent = start(lab, config=f"path: {{pod_logs: {logs.path}}}")
    threads = pathlib.Path(f"/proc/{agent.process.pid}/task")
    before = len(list(threads.iterdir()))
    logs.freeze()
    command = diagnose(lab, agent, "--job=1")
    askers = [lab.spawn(command, stderr=subprocess.PIPE, text=True) for _ in range(8)]
    wait_for(lambda: any("fuse" in x.read_text() for x in threads.glob("*/stack")), "the hang")

    assert ask(lab, agent, "--duration=0.2", user=1002).returncode == 0
    for asker in askers:
        assert "could not find the selected processes in time" in asker.communicate(timeout=20)[1]
    assert agent.scrape().total("snapshot_age_seconds") < 2
    assert len(list(threads.iterdir())) <= before + 1
    agent.process.terminate()
    assert agent.process.wait(3) == 0


@pytest.mark.quick
def test_one_user_cannot_hold_all_the_places(lab):
    agent = start(lab)
    call(lab, agent, 16)
    assert "serves 16 commands already" in ask(lab, agent, "--last=1m").stderr
    assert ask(lab, agent, "--last=1m", user=1002).returncode == 0


def test_a_flood_of_connections_costs_little_and_keeps_nobody_out(lab):
    agent = start(lab)

    def cpu_seconds():
        return agent.scrape().samples["process_cpu_seconds_total", frozenset()]

    call(lab, agent, 0)
    time.sleep(1)
    began, before = time.monotonic(), cpu_seconds()
    for _ in range(4):
        assert ask(lab, agent, "--last=1m", user=1002).returncode == 0
        time.sleep(1)
    assert (cpu_seconds() - before) / (time.monotonic() - began) < 0.1


def test_one_user_cannot_make_the_agent_sample_without_rest(lab):
    agent, began, answers = start(lab), time.monotonic(), 0
    while time.monotonic() < began + 6:  # each answer takes a tick
        answers += ask(lab, agent, "--last=1m").returncode == 0
    assert 16 <= answers <= 16 + 3 + 6 + 3
    began = time.monotonic()
    for _ in range(4):
        run(WHYSTALL, "diagnose", "--last=1m", agent.flag)
    assert time.monotonic() - began < 2
