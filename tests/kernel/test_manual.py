"""Every command on the pages for owners and for operators, on real Slurm and Kubernetes."""

import time

import pytest
import yaml

from lab.kubernetes import REPOSITORY
from lab.manual import follow, sections_of
from lab.pods import HUNGRY, Training
from lab.prometheus import Prometheus
from lab.slurm import Slurm, training
from lab.system import NOBODY, ROOT, run, wait_for

pytest_plugins = ["kernel.kubernetes_fixture"]

OWNERS, OPERATORS = sections_of("owners.md"), sections_of("operators.md")
STARVED = {"decode_ms": 7.5}  # on one CPU, but not on two


@pytest.mark.quick
def test_the_pages_have_no_section_with_commands_that_is_not_run_here():
    assert list(OWNERS) == ["On Slurm", "After the job has ended", "From anywhere", "On Kubernetes"]
    assert list(OPERATORS) == ["The fleet", "A node", "A node of Kubernetes"]


def assert_is_a_page(text, job):
    assert text.lower().startswith("<!doctype html") and job in text


@pytest.mark.alone
def test_on_slurm(lab):
    slurm = Slurm(lab, config="recorder: {after: 0}")
    store = Prometheus(lab, slurm.agent, rules=[ROOT / "deploy/prometheus/rules.yml"])
    alice, number = slurm.alice, slurm.alice.train("-J", "resnet", **STARVED)
    (alice.home / "train.sh").write_text(f"#!/bin/bash\n{training(**STARVED)}\n")
    anywhere = lab.new_directory("anywhere")
    anywhere.chmod(0o777)
    job, flag = f"slurm/{number}", "--cpus-per-task=2"
    real = {
        "4711": number,
        "http://prometheus:9090": store.url,
        "whystall top": "timeout --preserve-status -s INT 4 whystall top",
        "sudo ": "",
    }

    def as_alice(command):
        return alice.run("bash", "-ec", f"exec 2>&1; {command}")

    def as_root(command):
        return slurm.operator.run("bash", "-ec", command)

    def off_the_node(command):
        path = f"PATH={lab.public_binary().parent}:/usr/bin"
        return run(*NOBODY, "env", path, "bash", "-ec", command, cwd=anywhere)

    wait_for(slurm.agent.incidents, "the stall to be saved")
    *asking, resubmitting = OWNERS["On Slurm"]
    follow(asking, as_alice, [flag, flag, job, flag, "of 1 job", "cpu_bound"], real)
    assert_is_a_page(alice.run("cat", "job.html"), job)
    assert flag in alice.run("whystall", "diagnose", "--from=job.wsr")
    follow(OWNERS["From anywhere"], off_the_node, [flag], real)
    follow(OPERATORS["The fleet"], off_the_node, [job, "alice", flag], real)
    assert_is_a_page((anywhere / "week.html").read_text(), job)
    follow(OPERATORS["A node"], as_root, ["sched", "resnet by alice", flag, "cpu_bound"], real)

    slurm.cancel_all()
    follow(OWNERS["After the job has ended"], as_alice, [flag, flag], real)
    follow([resubmitting], as_alice, ["Submitted batch job"])
    alice.await_training(number + 1)
    time.sleep(1)
    assert "HEALTHY" in alice.run("whystall", "diagnose", "--duration=3")
    slurm.cancel_all()


@pytest.mark.alone
@pytest.mark.may_not_run
def test_on_kubernetes(kubernetes):
    def shell(command):
        return kubernetes.run("bash", "-ec", f"exec 2>&1; cd {kubernetes.home}; {command}")

    limit, page = "resources.limits.cpu", kubernetes.home / "job.html"
    with Training(kubernetes, "ml", cpu="150m", **HUNGRY).job("resnet"):
        time.sleep(5)
        follow(OPERATORS["A node of Kubernetes"], shell, ["", limit, limit])
        assert_is_a_page(page.read_text(), "k8s/ml/resnet")

    sidecar = yaml.safe_load((ROOT / "deploy/kubernetes/sidecar.yaml").read_text())["spec"]
    [agent] = sidecar["initContainers"]
    agent["image"] = agent["image"].replace("whystall", REPOSITORY)
    pod = Training(kubernetes, cpu="150m", **HUNGRY)
    pod.spec = {**sidecar, **pod.spec, "volumes": sidecar["volumes"] + pod.spec["volumes"]}
    with pod.pod(name="training"):
        follow(OWNERS["On Kubernetes"], shell, [limit, limit])
        assert_is_a_page(page.read_text(), "k8s/default/training")
