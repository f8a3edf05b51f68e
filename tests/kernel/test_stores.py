"""The same faults, as whystall cluster, the alerts and the dashboards show them in four stores."""

import json

import pytest

from lab.four_stores import ERRORS_A_SECOND, RDMA_BYTES_A_SECOND, SLOW_READ_SECONDS
from lab.four_stores import STORES, FourStores
from lab.grafana import BOARDS, Dashboard
from lab.lab import Lab
from lab.prometheus import try_cluster

each_store = pytest.mark.parametrize("store", STORES)
# Stores sample at different moments, and differ in how they treat a window's edges.
TOLERANCE = 0.08
STALLED = {"slurm/1": "slow_device", "slurm/2": "cpu_quota"}


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        yield FourStores(lab)


def near(value):
    return pytest.approx(value, abs=TOLERANCE)


def report_of(store, since="20s"):
    return json.loads(try_cluster(store.url, "--since", since, "--json").stdout)


@each_store
def test_cluster_names_the_planted_faults_and_no_other(site, store):
    report = report_of(site.stores[store])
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


def gist_of(store):
    report = report_of(store)
    return {
        **{key: report[key] for key in ["status", "nodes", "switches", "notes"]},
        "findings": [
            [f[key] for key in ["kind", "severity", "state", "subject", "jobs", "nodes"]]
            for f in report["findings"]
        ],
        "jobs": sorted([job["id"], job["nodes"], job["ranks"]] for job in report["jobs"]),
        "failures": [missing for missing in report["missing"] if missing["failed"]],
    }


def test_every_store_gives_the_same_report(site):
    gists = {name: gist_of(store) for name, store in site.stores.items()}
    assert gists == dict.fromkeys(STORES, gists[STORES[0]])


def test_no_node_is_blamed_where_the_store_cannot_tell_them_apart(site):
    report = report_of(site.mixing)
    assert (report["status"], report["findings"], report["jobs"]) == ("incomplete", [], [])
    [missing] = report["missing"]
    assert "hosts are left out, since they have no label instance" in missing["why"]


@each_store
def test_an_agent_that_has_stopped_is_missing(site, store):
    report = report_of(site.stores[store], "100s")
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


def board_of(site, store, name, **variables):
    return Dashboard(name, site.stores[store], site.began, site.settled, **variables)


@each_store
def test_the_worst_jobs_come_first_with_their_causes(site, store):
    board = board_of(site, store, "cluster")
    first, second, third = board.table("Worst jobs now")
    assert first == {
        "Job": "slurm/1",
        "Name": "run-1",
        "Owner": "root",
        "GPUs idle": pytest.approx(site.true_gpus_lost("slurm/1"), rel=0.2),
        "Figure": "assumed",
        "Time lost": near(site.true_stall("slurm/1")),
        "Cause": "endpoint_saturation",
        "Reason": "slow_device",
        "Worst node": site.instance(store, "node1"),
    }
    assert (second["Job"], second["Reason"]) == ("slurm/2", "cpu_quota")
    assert second["Time lost"] == near(site.true_stall("slurm/2"))
    assert (third["Job"], third["Cause"], third["Time lost"]) == ("slurm/3", "healthy", near(0))
    counts = {"Jobs running": 3, "Jobs in trouble": 2, "Nodes reporting": 2, "Nodes silent": 1}
    assert {title: board.number(title) for title in counts} == counts


@each_store
def test_the_bill_is_what_the_jobs_own_clocks_say(site, store):
    board = Dashboard("cluster", site.stores[store], site.settled - 20, site.settled)
    # The rules run every 2 s here, and the board takes each of their points for a minute.
    hours = {job: pytest.approx(site.true_gpus_lost(job) * 10 / 60, rel=0.2) for job in STALLED}
    rows = board.table("GPU-hours lost, by job")[:2]
    assert [(row["Job"], row["Main reason"], row["GPU-hours lost"]) for row in rows] == [
        (job, reason, hours[job]) for job, reason in STALLED.items()
    ]
    lost = {
        row["Reason"]: row["GPU-hours lost"] for row in board.table("GPU-hours lost, by reason")
    }
    assert list(lost)[:2] == list(STALLED.values())
    assert lost["slow_device"] == hours["slurm/1"]
    # The throttled job also waits while its worker runs, or has lost its CPU to another test.
    on_cpus = sum(lost.get(reason, 0) for reason in ["cpu_quota", "cpu_bound", "cpu_contention"])
    assert on_cpus == hours["slurm/2"]
    total = pytest.approx(sum(map(site.true_gpus_lost, STALLED)) * 10 / 60, rel=0.2)
    assert board.table("GPU-hours lost, by owner") == [{"Owner": "root", "GPU-hours lost": total}]
    assert board.number("GPU-hours lost") == total


@each_store
def test_the_worst_jobs_link_leads_to_its_slow_rank_and_node(site, store):
    cluster, stall = board_of(site, store, "cluster"), site.true_stall("slurm/1")
    job = cluster.follow("Worst jobs now", cluster.table("Worst jobs now")[0], "Job")
    assert (job.number("Time lost"), job.number("Ranks")) == (
        near(stall),
        pytest.approx(2, rel=0.2),
    )
    parts = job.latest("Time by part, on the node that loses most")
    assert (parts["input"], parts["compute"]) == (near(stall), near(1 - stall))
    assert sum(parts.values()) == pytest.approx(1, abs=0.01)
    assert job.latest("Time lost, by rank") == {"0": near(stall), "1": near(0)}
    hops = job.latest("Stall by hop")
    assert (hops.pop("endpoint"), sum(hops.values())) == (near(stall / 2), near(0))
    assert job.latest("Ranks waiting, by source")[site.slow_disk.name] == near(stall)

    worst, other = job.table("Nodes now")
    assert (worst["Reason"], other["Cause"]) == ("slow_device", "healthy")
    node = job.follow("Nodes now", worst, "Node")
    assert [(row["Job"], row["Time lost"]) for row in node.table("Jobs now")] == [
        ("slurm/1", near(stall))
    ]
    latency = node.latest("Block latency, p99")[f"{site.slow_disk.name} device"]
    assert SLOW_READ_SECONDS <= latency <= 2.5 * SLOW_READ_SECONDS
    assert node.latest("RDMA traffic")["mlx5_0 transmit"] == pytest.approx(
        RDMA_BYTES_A_SECOND, rel=0.2
    )


@each_store
def test_a_jobs_board_has_its_fix_and_the_history_of_its_verdicts(site, store):
    [fix] = board_of(site, store, "job", workload="slurm/2").table("Best fix")
    assert fix["Reason"] == "cpu_quota" and fix["Speed-up"] > 1
    history = board_of(site, store, "job", workload="slurm/3").lines("Verdicts")
    stalled, healthy = history["endpoint_saturation slow_device"], history["healthy"]
    assert site.changed - 2 < max(stalled) < min(healthy) < site.changed + 10
    assert max(healthy) > site.settled - 4


@each_store
def test_the_fabrics_board_names_the_port_and_what_it_leads_to(site, store):
    errors = pytest.approx(ERRORS_A_SECOND, rel=0.25)
    board = board_of(site, store, "fabric")
    [row] = board.table("Ports with errors now")
    assert row == {"Switch": "leaf1", "Port": "swp1", "Leads to": "node1", "Errors": errors}
    switch = board.follow("Ports with errors now", row, "Switch")
    assert set(switch.latest("Discards on $switch").values()) == {0}


@pytest.mark.parametrize("name", BOARDS)
def test_every_query_runs_and_the_same_panels_have_data_in_every_store(site, name):
    """test_cluster.py has the mesh, the spines and the GPUs that fill the other panels."""

    def filled(store):
        chosen = {
            "workload": "slurm/1",
            "instance": site.instance(store, "node1"),
            "switch": "leaf1",
        }
        board = board_of(site, store, name, **chosen)
        for panel in board.panels.values():
            for target in panel["targets"]:
                board.ask(target)
        return {title for title in board.panels if board.has_data(title)}

    first, *others = map(filled, STORES)
    assert first and others == [first] * len(others)
