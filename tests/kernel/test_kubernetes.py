"""The chart, the sidecar and training pods under a real kubelet."""

import json
import shutil
import statistics
import time

import pytest
import yaml

from lab.gpu import LIBRARIES
from lab.kubernetes import CHART, REPOSITORY
from lab.outcome import TOLERANCE_BESIDE_OTHERS, name_of
from lab.pods import HUNGRY, Training
from lab.system import ROOT, WHYSTALL, run, wait_for

pytest_plugins = ["kernel.kubernetes_fixture"]
pytestmark = [pytest.mark.alone, pytest.mark.may_not_run]
THROTTLED = "client_throttling/cpu_quota"
IDLE = {"workers": 1, "step_ms": 100}


def diagnose(cluster, *flags, seconds=2):
    return json.loads(cluster.whystall("diagnose", "--json", f"--duration={seconds}", *flags))


def ranks_by_job(report):
    return {job["id"]: [rank["rank"] for rank in job["ranks"]] for job in report["jobs"]}


def await_watching(cluster, count):
    def count_ranks():
        return len(cluster.scrape().select("rank_stall_seconds_total"))

    wait_for(lambda: count_ranks() >= count, "the agent to find the pods", 30)


def expect_the_clocks_stall(report, training):
    """Of its one job, whose pods' names are in the order of their ranks."""
    [job] = report["jobs"]
    end, clocks = report["end_unix_seconds"], training.clocks().values()
    truths = [clock.share("next", end - job["observed_seconds"], end) for clock in clocks]
    measured = [rank["stall_ratio"] for rank in sorted(job["ranks"], key=lambda r: r["rank"])]
    assert measured == pytest.approx(truths, abs=TOLERANCE_BESIDE_OTHERS)
    return job


def step_seconds(training, report):
    end = report["end_unix_seconds"]
    start = end - report["window_seconds"]
    return statistics.mean(clock.step_seconds(start, end) for clock in training.clocks().values())


def test_the_manifests_are_valid_and_need_a_privileged_namespace(kubernetes):
    for file in (ROOT / "deploy/kubernetes").iterdir():
        kubernetes.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", file)
    level = "pod-security.kubernetes.io/enforce=baseline"
    label = ["kubectl", "label", "--dry-run=server", "--overwrite", "namespace", "whystall", level]
    assert b"violate" in kubernetes.attempt(*label).stderr


def test_a_typo_in_an_upgrade_leaves_the_agent_running(kubernetes):
    pods = ["get", "pods", "-n", "whystall", "-o", "name"]
    before = kubernetes.kubectl(*pods)
    upgrade = ["helm", "upgrade", "whystall", CHART, "-n", "whystall", "--reuse-values"]
    done = kubernetes.attempt(*upgrade, "--set=config.verdict.treshold=0.2,tolleration=x")
    assert done.returncode != 0 and b"treshold" in done.stderr and b"tolleration" in done.stderr
    assert kubernetes.kubectl(*pods) == before


class TestAStarvedJob:
    @pytest.fixture(scope="class")
    def resnet(self, kubernetes):
        with Training(kubernetes, "ml", cpu="150m", **HUNGRY).job("resnet", pods=2) as training:
            await_watching(kubernetes, 2)
            yield training

    def test_its_pods_are_the_ranks_of_one_job(self, kubernetes, resnet):
        report = diagnose(kubernetes, seconds=4)
        job = expect_the_clocks_stall(report, resnet)
        assert (job["id"], job["name"], job["owner"]) == ("k8s/ml/resnet", "resnet", "ml")
        assert name_of(job["verdict"]) == THROTTLED
        assert "in pauses" not in str(job["verdict"])  # the quota's periods are not the loader's
        # They do not wait for each other, so the job loses what its worst rank does.
        assert job["stall_ratio"] == max(rank["stall_ratio"] for rank in job["ranks"])
        scrape = kubernetes.scrape()
        assert scrape.total("verdict", workload="k8s/ml/resnet", reason="cpu_quota") == 1
        assert scrape.select("workload_info", namespace="ml", name="resnet", container="trainer")

    def test_only_absent_hardware_is_a_blind_spot(self, kubernetes, resnet):
        absent = {"gpu", "nfs", "fuse", "lustre", "gpfs", "rdma"}
        collectors = json.loads(kubernetes.whystall("doctor", "--json"))["collectors"]
        assert [one for one in collectors if one["reason"] and one["name"] not in absent] == []
        spots = diagnose(kubernetes, seconds=1)["blind_spots"]
        assert [one for one in spots if one["collector"] not in absent] == []
        log = kubernetes.kubectl("logs", "-n", "whystall", "ds/whystall")
        for line in log.splitlines():
            assert " info: " in line or any(f"the {name} collector" in line for name in absent)
        assert kubernetes.scrape().select("node_info", hostname="node1")

    def test_it_answers_to_the_names_that_kubectl_shows(self, kubernetes, resnet):
        pod = list(resnet.clocks())[1]
        for name in ["resnet", "ml/resnet", "k8s/ml/resnet"]:
            report = diagnose(kubernetes, f"--job={name}", seconds=1)
            assert sorted(ranks_by_job(report)["k8s/ml/resnet"]) == [0, 1], name
        for name in [pod, f"ml/{pod}"]:
            report = diagnose(kubernetes, f"--job={name}", seconds=1)
            assert 1 in ranks_by_job(report)["k8s/ml/resnet"], name
        summary = json.loads(kubernetes.whystall("summary", "--json", "--job=ml/resnet"))
        assert (summary["id"], summary["ranks"]) == ("k8s/ml/resnet", 2)

    def test_reports_come_out_through_kubectl(self, kubernetes, resnet):
        in_agent = [*kubernetes.IN_AGENT, "whystall"]
        for name in ["-", "/dev/stdout"]:
            done = kubernetes.attempt(*in_agent, "diagnose", "--last=5s", f"--html={name}")
            page = done.stdout.strip().lower()
            assert page.startswith(b"<!doctype html>") and page.endswith(b"</html>")
            assert b"k8s/ml/resnet" in page and b"STALLED" in done.stderr
        kubernetes.whystall("diagnose", "--last=5s", "--html=/tmp/job.html")
        agent = kubernetes.kubectl("get", "pods", "-n", "whystall", "-o", "name").strip()
        copy = kubernetes.home / "job.html"
        kubernetes.kubectl("cp", f"whystall/{agent.removeprefix('pod/')}:/tmp/job.html", copy)
        assert "k8s/ml/resnet" in copy.read_text()

        recording = kubernetes.home / "job.wsr"
        recording.write_bytes(
            kubernetes.attempt(*in_agent, "record", "--last=5s", "-o", "-").stdout
        )
        [job] = json.loads(run(WHYSTALL, "diagnose", "--json", "--from", recording))["jobs"]
        assert (job["id"], name_of(job["verdict"])) == ("k8s/ml/resnet", THROTTLED)

    def test_the_manuals_commands_work(self, kubernetes, resnet):
        section = (ROOT / "docs/kubernetes.md").read_text().partition("## Asking about a job")[2]
        commands = section.partition("```sh")[2].partition("```")[0]
        report = kubernetes.run("env", f"--chdir={kubernetes.home}", "bash", "-ec", commands)
        assert "STALLED" in report and "resources.limits.cpu" in report
        assert "k8s/ml/resnet" in (kubernetes.home / "resnet.html").read_text()
        assert "STALLED" in run(WHYSTALL, "diagnose", "--from", kubernetes.home / "resnet.wsr")

    def test_it_leaves_an_incident(self, kubernetes, resnet):
        def incidents():
            return json.loads(kubernetes.whystall("incidents", "--json"))["incidents"]

        [first, *_] = wait_for(lambda: incidents() or time.sleep(1), "an incident", 30)
        assert first["reason"] == "cpu_quota" and "k8s/ml/resnet" in first.values()


def starved_pod(cluster, name, cpu="150m"):
    return Training(cluster, "ml", cpu=cpu, **HUNGRY).job(name, mode="NonIndexed")


def first_fix(cluster, training, name):
    """With the time that a step takes now."""
    report = diagnose(cluster, f"--job=ml/{name}", seconds=4)
    verdict = expect_the_clocks_stall(report, training)["verdict"]
    assert name_of(verdict) == THROTTLED
    return verdict["fixes"][0], step_seconds(training, report)


def expect_no_stall(cluster, training, name, earlier_step):
    report = diagnose(cluster, f"--job=ml/{name}", seconds=4)
    assert name_of(expect_the_clocks_stall(report, training)["verdict"]) == "healthy"
    step = step_seconds(training, report)
    assert step < earlier_step / 2 and step < 1.15 * HUNGRY["step_ms"] / 1000


def test_the_printed_limit_ends_the_stall(kubernetes):
    with starved_pod(kubernetes, "vit") as training:
        fix, step = first_fix(kubernetes, training, "vit")
    request = fix["request"]
    assert request["name"] == "resources.limits.cpu"
    assert request["name"] in fix["text"] and request["value"] in fix["text"]
    with starved_pod(kubernetes, "vit", request["value"]) as training:
        expect_no_stall(kubernetes, training, "vit", step)


def test_the_command_for_root_cures_every_pod_under_its_own_limit(kubernetes):
    with Training(kubernetes, "ml", cpu="150m", **HUNGRY).job("bert", pods=2) as training:
        fix, step = first_fix(kubernetes, training, "bert")
        kubernetes.run("sh", "-c", fix["command"])
        expect_no_stall(kubernetes, training, "bert", step)


def test_the_printed_memory_limit_ends_the_stall(kubernetes):
    """It maps 64 MiB of data. The limit is raised by root's command, and then by the owner."""
    disk, data = kubernetes.lab.disk(), kubernetes.lab.new_directory("data")
    kubernetes.run("mount", disk.device, data)
    kubernetes.run("chmod", "-R", "a+rX", data)

    def limited_to(memory):
        run("dd", f"if={disk.data}", "iflag=nocache", "count=0")
        training = Training(kubernetes, "ml", data="/data/data", access="mmap", step_ms=20)
        training.container["resources"]["limits"]["memory"] = memory
        return training.mount("/data", hostPath={"path": str(data)}).job("maps")

    def verdict():
        disk.slow_down()
        time.sleep(4)  # until it has read most pages once
        disk.slow_down(read_ms=8)
        time.sleep(1)
        report = diagnose(kubernetes, "--job=ml/maps", seconds=3)
        return expect_the_clocks_stall(report, training)["verdict"]

    with limited_to("56Mi") as training:
        starved = verdict()
        assert name_of(starved) == "client_throttling/memory_pressure"
        [fix, *_] = starved["fixes"]
        assert fix["request"]["name"] == "resources.limits.memory"
        kubernetes.run("sh", "-c", fix["command"])
        assert name_of(verdict()) == "healthy"
    with limited_to(fix["request"]["value"]) as training:
        assert name_of(verdict()) == "healthy"
    kubernetes.run("umount", data)


def test_the_printed_shared_memory_ends_the_hang(kubernetes):
    """A cache grows in /dev/shm, until a batch from PyTorch's workers does not fit and is lost."""
    grow = "for part in $(seq 20); do head -c 4M /dev/zero >>/dev/shm/cache; sleep 0.05; done"

    def verdict_with_cache(training, seconds):
        with training.job("cached"):
            diagnose(kubernetes, "--job=ml/cached", seconds=1)
            kubernetes.kubectl("exec", "-n", "ml", "job/cached", "--", "sh", "-c", grow)
            [job] = diagnose(kubernetes, "--job=ml/cached", seconds=seconds)["jobs"]
            return job["verdict"]

    def with_pytorch():
        # With a collate_fn of its own, as here, the worker's error does not end the job.
        options = {"drop_batch": 10**9, "epoch_batches": 10_000}
        return Training(kubernetes, "ml", stack="conda", variables={"USER": "owner"}, **options)

    hung = verdict_with_cache(with_pytorch(), seconds=8)
    assert name_of(hung) == "hang/in_loader"
    request = hung["fixes"][0]["request"]
    assert request["name"] == "emptyDir.sizeLimit"
    larger = {"medium": "Memory", "sizeLimit": request["value"]}
    mended = verdict_with_cache(with_pytorch().mount("/dev/shm", emptyDir=larger), seconds=2)
    assert name_of(mended) == "healthy"


def test_pods_are_joined_by_their_controller_and_by_nothing_else(kubernetes):
    """JobSet's and Kubeflow's controllers are not here, so their labels are put on by the test."""
    ours, theirs = (Training(kubernetes, namespace, **IDLE) for namespace in ["a", "b"])
    ours.job("plain", pods=2, mode="NonIndexed")
    theirs.job("plain")
    in_set = {"jobset.sigs.k8s.io/jobset-name": "llm", "jobset.sigs.k8s.io/global-replicas": "2"}
    for number in range(2):
        ours.job(f"llm-workers-{number}", labels=in_set)
        ours.pod(name=f"gpt-worker-{number}", labels={"training.kubeflow.org/job-name": "gpt"})
        ours.pod(generateName="plain-")  # named just as that Job's pods are
    alone = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1"}
    sweep = Training(kubernetes, "a", variables=alone, **IDLE).job("sweep", pods=2)
    with ours, theirs, sweep:
        unjoined = [name for name in ours.made if name.startswith("pod/plain-")]
        unjoined = [name.removeprefix("pod/") for name in unjoined] + list(sweep.clocks())
        expected = {"k8s/a/plain": 2, "k8s/b/plain": 1, "k8s/a/llm": 2, "k8s/a/gpt": 2}
        expected |= {f"k8s/a/{name}": 1 for name in unjoined}
        jobs = ranks_by_job(diagnose(kubernetes))
        assert {job: len(ranks) for job, ranks in jobs.items()} == expected

        done = kubernetes.attempt(*kubernetes.IN_AGENT, "whystall", "diagnose", "--job=plain")
        assert done.returncode == 2 and b"a/plain" in done.stderr and b"b/plain" in done.stderr
        assert len(diagnose(kubernetes, "--job=sweep", seconds=1)["jobs"]) == 2


def test_the_sidecar_diagnoses_its_pod_and_ends_with_it(kubernetes):
    sidecar = yaml.safe_load((ROOT / "deploy/kubernetes/sidecar.yaml").read_text())["spec"]
    [agent] = sidecar["initContainers"]
    agent["image"] = agent["image"].replace("whystall", REPOSITORY)
    training = Training(kubernetes, "ml", cpu="150m", **HUNGRY)
    until_told = '"$@" & until [ -e /work/done ]; do sleep 0.5; done; kill $!'
    training.container["command"][:0] = ["sh", "-c", until_told, "sh"]
    volumes = sidecar["volumes"] + training.spec["volumes"]
    training.spec = {**sidecar, **training.spec, "volumes": volumes}
    with training.job("beside"), Training(kubernetes, "ml", **IDLE).job("unseen"):
        in_sidecar = ["kubectl", "exec", "-n", "ml", "job/beside", "-c", "whystall", "--"]
        command = [*in_sidecar, "whystall", "diagnose", "--duration=4"]
        report = json.loads(kubernetes.run(*command, "--json", "--html=/tmp/job.html"))
        job = expect_the_clocks_stall(report, training)
        assert ranks_by_job(report) == {"k8s/ml/beside": [0]}
        assert name_of(job["verdict"]) == THROTTLED
        assert "cgroup" not in [spot["collector"] for spot in report["blind_spots"]]
        (training.folder / "done").touch()
        kubernetes.kubectl("wait", "-n", "ml", "job/beside", "--for=condition=Complete")


def test_the_values_for_gke_bring_the_driver_and_the_devices(kubernetes):
    """The stand-in for NVML lies where GKE puts the driver, but in a folder of the lab's."""
    driver = kubernetes.lab.new_directory("nvidia")
    shutil.copytree(LIBRARIES, driver / "lib64")
    gpu = kubernetes.lab.gpu().folder
    kubernetes.kubectl("label", "node", "node1", "cloud.google.com/gke-accelerator=nvidia-l4")
    more = {
        "extraVolumes[0].hostPath.path": str(driver),
        "extraVolumes[1]": {"name": "gpu", "hostPath": {"path": str(gpu)}},
        "extraVolumeMounts[1]": {"name": "gpu", "mountPath": "/gpu"},
        "env[1]": {"name": "STAND_IN_GPU", "value": "/gpu"},
    }
    flags = [f"--set-json={key}={json.dumps(value)}" for key, value in more.items()]
    opens_a_device = [*kubernetes.IN_AGENT, "sh", "-c", "true </dev/fuse"]
    assert not kubernetes.succeeds(*opens_a_device)
    kubernetes.install_chart(f"--values={CHART}/values-gke.yaml", *flags)
    assert kubernetes.succeeds(*opens_a_device)
    wait_for(lambda: kubernetes.scrape().total("collector_up", collector="gpu"), "NVML", 10)
    kubernetes.install_chart("--reset-values")
