"""What Helm makes of the chart, and what it refuses."""

import json
import re
import subprocess

import pytest
import yaml

from lab.kubernetes import CHART, HELM
from lab.system import ROOT, WHYSTALL

pytestmark = pytest.mark.aside
SCHEMA = json.loads((CHART / "values.schema.json").read_text())


def needs_helm(test):
    skip = pytest.mark.skipif(not HELM.exists(), reason="could not run: helm takes micromamba")
    return pytest.mark.may_not_run(skip(test))


def template(*flags):
    command = [HELM, "template", "whystall", CHART, "--kube-version=1.31", *flags]
    return subprocess.run(command, capture_output=True, text=True)


def rendered(*flags):
    done = template(*flags)
    assert done.returncode == 0, done.stderr
    return {item["kind"]: item for item in yaml.safe_load_all(done.stdout) if item}


def complaint(tmp_path, text):
    """Of the agent, about those settings."""
    (tmp_path / "config.yml").write_text(text)
    command = [WHYSTALL, "agent", f"--config.file={tmp_path}/config.yml", "--config.check"]
    return subprocess.run(command, capture_output=True, text=True).stderr


def config_keys():
    sections = SCHEMA["properties"]["config"]["properties"]
    return {name: section["properties"] for name, section in sections.items()}


@pytest.mark.quick
def test_the_schema_has_the_agents_keys_and_their_ranges(tmp_path):
    def keys_beside(unknown):
        return set(re.search("the keys here are (.*)", complaint(tmp_path, unknown))[1].split(", "))

    assert keys_beside("unknown: 1") == set(config_keys())
    for section, keys in config_keys().items():
        assert keys_beside(f"{section}: {{unknown: 1}}") == set(keys), section
        for key, rule in keys.items():
            said = complaint(tmp_path, f"{section}: {{{key}: '-1'}}")
            kinds = {"true or false": "switch", "a duration": "duration", "a size": "size"}
            for words, kind in {**kinds, "a ratio": "ratio"}.items():
                assert (words in said) == (rule.get("$ref") == f"#/definitions/{kind}"), key
            bounds = re.search(r"number from (\d+) to (\d+)", said)
            expected = [int(bound) for bound in bounds.groups()] if bounds else [None, None]
            assert [rule.get("minimum"), rule.get("maximum")] == expected, key


def test_the_schema_has_every_value():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert set(SCHEMA["properties"]) - set(values) == {"global", "enabled"}


@needs_helm
@pytest.mark.parametrize(
    "wrong, words",
    [
        ("tolleration=x", "tolleration"),
        ("image.repo=x", "repo"),
        ("resources.limit.cpu=1", "limit"),
        ("tolerations[0].efect=NoSchedule", "efect"),
        ("podMonitor.enable=false", "enable"),
        ("containerRuntime.name=crio", "cri-o"),
        ("config.verdicts.threshold=0.2", "verdicts"),
        ("config.verdict.treshold=0.2", "treshold"),
        ("config.verdict.threshold=20", "threshold"),
        ("config.verdict.threshold=1.5", "threshold"),
        ("config.verdict.window=10sec", "window"),
        ("config.recorder.disk=lots", "disk"),
        ("config.collectors.gpu=no", "gpu"),
        ("config.mesh.peers=99", "peers"),
    ],
)
def test_a_mistake_is_refused_by_name(wrong, words):
    done = template(f"--set={wrong}")
    assert done.returncode != 0 and "schema" in done.stderr and words in done.stderr, done.stderr


@needs_helm
def test_settings_reach_the_agent_as_they_are_written(tmp_path):
    """With the example's optional lines too, but for those that name files or exclude others."""
    optional = r"# (?=(?!\w*_file|self|interface|source|group)[a-z_]+: )"
    text = re.sub(f"(?m)^  {optional}", "  ", (ROOT / "deploy/whystall.yml").read_text())
    (tmp_path / "values.yaml").write_text(json.dumps({"config": yaml.safe_load(text)}))
    by_flag = "config.verdict.threshold=0.2,config.recorder.disk=2000000,config.rdma.exclude=a*"
    made = rendered(f"--values={tmp_path}/values.yaml", f"--set={by_flag}")
    config = made["ConfigMap"]["data"]["whystall.yml"]
    assert "kubernetes_key" in config and complaint(tmp_path, config) == ""


@needs_helm
@pytest.mark.parametrize(
    "values, on_host, in_pod",
    [
        (
            "containerRuntime.root=/var/lib/rancher/k3s/agent/containerd/",
            "/var/lib/rancher/k3s/agent/containerd/io.containerd.metadata.v1.bolt",
            "/var/lib/containerd/io.containerd.metadata.v1.bolt",
        ),
        ("containerRuntime.name=cri-o", *["/run/containers/storage/overlay-containers"] * 2),
        ("containerRuntime.name=other", None, None),
    ],
)
def test_the_runtimes_records_are_mounted_where_the_agent_looks(values, on_host, in_pod):
    pod = rendered(f"--set={values}")["DaemonSet"]["spec"]["template"]["spec"]
    volumes = {one["name"]: one.get("hostPath", {}).get("path") for one in pod["volumes"]}
    mounts = {one["name"]: one["mountPath"] for one in pod["containers"][0]["volumeMounts"]}
    assert (volumes.get("runtime"), mounts.get("runtime")) == (on_host, in_pod)
