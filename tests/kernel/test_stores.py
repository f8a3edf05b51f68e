"""The same faults, as whystall cluster, the alerts and the dashboards show them in four stores."""

import json

import pytest

from lab.four_stores import STORES, FourStores
from lab.lab import Lab
from lab.prometheus import try_cluster

each_store = pytest.mark.parametrize("store", STORES)
# Stores sample at different moments, and differ in how they treat a window's edges.
TOLERANCE = 0.08


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        yield FourStores(lab)


def near(value):
    return pytest.approx(value, abs=TOLERANCE)


def report_of(site, store):
    return json.loads(try_cluster(site.stores[store].url, "--since=20s", "--json").stdout)


@each_store
def test_cluster_names_the_planted_faults_and_no_other(site, store):
    report = report_of(site, store)
    assert {(f["kind"], f["subject"]) for f in report["findings"]} == {
        ("straggler", "node1"),
        ("stalled_job", "slurm/2"),
        ("port_errors", "leaf1 swp1"),
    }
    first, second, *others = report["jobs"]
    assert (first["id"], first["nodes"], first["ranks"]) == ("slurm/1", 2, 2)
    assert first["straggler"] == {
        "node": "node1",
        "rank": 0,
        "stall_ratio": near(site.true_stall("slurm/1")),
        "reason": "slow_device",
        "source": site.slow_disk.name,
    }
    assert (second["id"], second["slowest"]["node"]) == ("slurm/2", "node2")
    assert second["slowest"]["reason"] == "cpu_quota"
    assert second["stall_ratio"] == near(site.true_stall("slurm/2"))
    assert all(job["stall_ratio"] == near(0) for job in others)


def test_every_store_gives_the_same_report(site):
    def gist(report):
        return {
            **{key: report[key] for key in ["status", "nodes", "switches", "notes"]},
            "findings": [
                [f[key] for key in ["kind", "severity", "state", "subject", "jobs", "nodes"]]
                for f in report["findings"]
            ],
            "jobs": sorted([job["id"], job["nodes"], job["ranks"]] for job in report["jobs"]),
        }

    gists = {store: gist(report_of(site, store)) for store in STORES}
    assert gists == dict.fromkeys(STORES, gists[STORES[0]])


@each_store
def test_an_agent_that_has_stopped_is_missing(site, store):
    report = json.loads(try_cluster(site.stores[store].url, "--since=100s", "--json").stdout)
    assert report["nodes"] == 2
    assert [m["why"] for m in report["missing"] if m["what"] == "nodes"] == [
        "nothing recent has come from node3"
    ]


@each_store
def test_the_rules_run_and_the_planted_faults_alert(site, store):
    rules = site.rules(store)
    assert [(rule["name"], rule["lastError"]) for rule in rules if rule["health"] != "ok"] == []
    firing = {
        (rule["name"], *(alert["labels"].get(name) for name in ["workload", "instance", "switch"]))
        for rule in rules
        for alert in rule.get("alerts") or []
        if alert["state"] == "firing"
    }
    assert firing == {
        ("WhystallJobStalled", "slurm/1", None, None),
        ("WhystallJobStalled", "slurm/2", None, None),
        ("WhystallStraggler", "slurm/1", site.instance(store, "node1"), None),
        ("WhystallSwitchPortErrors", None, None, "leaf1"),
        ("WhystallAgentDown", None, site.instance(store, "node3"), None),
    }


@each_store
def test_a_verdict_ends_when_it_is_replaced_or_its_job_ends(site, store):
    rows = site.stores[store].ask("query", query="whystall_verdict", time=site.changed + 10)
    assert sorted((row["metric"]["workload"], row["metric"]["cause"]) for row in rows) == [
        ("slurm/1", "endpoint_saturation"),
        ("slurm/1", "healthy"),
        ("slurm/2", "client_throttling"),
        ("slurm/3", "healthy"),
    ]
