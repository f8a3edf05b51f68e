"""The image under runc, as the manifests and the chart describe it."""

import json
import pathlib

import pytest
import yaml

from lab.containers import POD_UID, Node
from lab.jobs import NAMED
from lab.kubernetes import CHART, HELM
from lab.scraping import Served, answers
from lab.system import ROOT, descendants, run, wait_for

needs_helm = pytest.mark.skipif(not HELM.exists(), reason="could not run: helm takes micromamba")


def manifest(name):
    return yaml.safe_load((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())


def render(*flags):
    text = run(HELM, "template", "whystall", CHART, "--kube-version=1.31", *flags)
    return {item["kind"]: item for item in yaml.safe_load_all(text) if item}


def pod_of(daemon_set):
    return daemon_set["spec"]["template"]["spec"]


def metrics_of(lab, port=10470):
    served = Served(lab, address=f"127.0.0.1:{port}")
    wait_for(lambda: answers(served.url("readyz")), "the agent", 30)
    return served


def host_pid(job):
    """Of the trainer, which knows only its number in the container."""
    for pid in descendants(job.processes[0].pid):
        status = pathlib.Path(f"/proc/{pid}/status").read_text()
        if f"NSpid:\t{pid}\t{job.trainers[0]}\n" in status:
            return pid
    raise AssertionError("the trainer is in no namespace of its own")


def diagnose_in(container, job, *flags):
    command = [*container.prefix, "whystall", "diagnose", "--json", "--duration=2", *flags]
    report = json.loads(run(*command))
    [found] = report["jobs"]
    end = report["end_unix_seconds"]
    truth = job.truth(job.trainers[0], "next", end - found["observed_seconds"], end)
    assert found["id"] == "k8s/ml/training" and found["stall_ratio"] == pytest.approx(
        truth, abs=0.08
    )
    return found


def stalled_pod(lab):
    disk = lab.disk()
    disk.slow_down(read_ms=12)
    node = Node(lab)
    trainer = node.start_trainer_container()
    return node, trainer, disk, lab.job(data=disk.data, name_hex=NAMED, host=trainer)


def test_the_node_agent_diagnoses_another_container(lab):
    node, _, disk, job = stalled_pod(lab)
    agent = node.start_agent(pod_of(manifest("daemonset")))
    scrape = metrics_of(lab).wait_for(lambda s: s.select("verdict", reason="slow_device"), "it")
    assert scrape.select("workload_info", namespace="ml", pod="training", container="trainer")
    found = diagnose_in(agent, job)
    assert found["verdict"]["subject"] == disk.name and found["ranks"][0]["pid"] == host_pid(job)
    collectors = json.loads(run(*agent.prefix, "whystall", "doctor", "--json"))["collectors"]
    needed = ["sched", "python", "block", "cgroup", "discovery", "net", "cuda"]
    assert [one for one in collectors if one["name"] in needed and one["reason"]] == []


def test_the_sidecar_sees_its_pod_alone_with_the_pods_own_pids(lab):
    node, trainer, disk, job = stalled_pod(lab)
    lab.job(name_hex=NAMED)
    lab.job(name_hex=NAMED, host=node.start_trainer_container(POD_UID.replace("0a", "bb")))
    agent = node.start_agent(manifest("sidecar")["spec"], beside=trainer)
    served = metrics_of(lab)
    scrape = served.wait_for(lambda s: s.select("verdict", reason="slow_device"), "the verdict")
    assert len(scrape.select("workload_info")) == 1
    for flags in [[], ["--no-agent", f"--pid={job.trainers[0]}"]]:
        found = diagnose_in(agent, job, *flags)
        assert found["verdict"]["subject"] == disk.name
        assert [rank["pid"] for rank in found["ranks"]] == job.trainers

    # Its limits lie outside the sidecar's cgroup namespace.
    disk.slow_down()
    run(*node.runc, "exec", trainer.name, "/bin/sh", "-c", f"kill {job.trainers[0]}")
    run(*node.runc, "update", "--cpu-quota=30000", "--cpu-period=100000", trainer.name)
    lab.job(name_hex=NAMED, host=trainer, decode_ms=5)
    served.wait_for(lambda s: s.select("verdict", reason="cpu_quota"), "the quota")


@needs_helm
@pytest.mark.may_not_run
def test_the_chart_is_sound_and_agrees_with_the_plain_manifest():
    run(HELM, "lint", "--strict", "--kube-version=1.31", CHART)
    assert sorted(render()) == ["ConfigMap", "DaemonSet"]
    example = yaml.safe_load((ROOT / "deploy/whystall.yml").read_text())
    made = render(
        "--api-versions=monitoring.coreos.com/v1",
        "--set=webConfigSecret=web,podMonitor.endpoint.relabelings[0].targetLabel=cluster",
        f"--set-json=config={json.dumps(example)}",
    )
    monitor, template = made["PodMonitor"]["spec"], made["DaemonSet"]["spec"]["template"]
    assert monitor["selector"]["matchLabels"] == template["metadata"]["labels"]
    [container] = template["spec"]["containers"]
    assert monitor["podMetricsEndpoints"][0]["port"] == container["ports"][0]["name"]
    rules = monitor["podMetricsEndpoints"][0]["relabelings"]
    assert [rule["targetLabel"] for rule in rules] == ["node", "cluster"]
    assert "--web.config.file=/etc/whystall-web/web.yml" in container["args"]

    chart = pod_of(render()["DaemonSet"])
    [container] = chart["containers"]
    del container["args"], container["imagePullPolicy"]
    for items in [chart["volumes"], container["volumeMounts"]]:
        assert items.pop()["name"] == "config"
    assert chart == pod_of(manifest("daemonset"))


@needs_helm
@pytest.mark.may_not_run
def test_the_chart_gives_the_pod_only_what_its_settings_need(lab):
    off = [*(f"collectors.{name}" for name in ["nfs", "fuse", "cuda", "python"]), "verdict.probe"]
    made = render("--set=port=10480", *(f"--set=config.{key}=false" for key in off))
    pod = pod_of(made["DaemonSet"])
    added = pod["containers"][0]["securityContext"]["capabilities"]["add"]
    assert added == ["BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH"]
    node, *_ = stalled_pod(lab)
    node.start_agent(pod, config_maps={"whystall": made["ConfigMap"]["data"]})
    verdict = {"workload": "k8s/ml/training", "reason": "slow_device"}
    metrics_of(lab, 10480).wait_for(lambda s: s.select("verdict", **verdict), "the verdict")
