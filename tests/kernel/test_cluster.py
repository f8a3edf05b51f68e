"""Faults in one running cluster, each mended before the next."""

import contextlib
import random
import re
import time

import pytest

from lab.cluster import NIC, SONIC_SPINES, USUAL_BANDWIDTH, Cluster
from lab.grafana import BOARDS, Dashboard
from lab.leaf_spine import NUMBERS, at_spine, host_address
from lab.lab import Lab
from lab.network import SERVER
from lab.prometheus import try_cluster
from lab.system import end_family, wait_for

JOB = "slurm/uid_0/job_{}"


@pytest.fixture(scope="module")
def cluster():
    with Lab() as lab:
        yield Cluster(lab)


@pytest.fixture
def running():
    """Stops the jobs that are passed through it."""
    with contextlib.ExitStack() as stack:
        yield lambda *jobs: [stack.callback(job.stop) for job in jobs]


def problems(report):
    return [finding for finding in report["findings"] if finding["severity"] != "info"]


def kinds(report):
    return [finding["kind"] for finding in problems(report)]


def job_in(report, name):
    return next((job for job in report["jobs"] if job["id"] == name), {})


def await_alert(cluster, name, **labels):
    wanted = {"alertname": name, **labels}.items()
    wait_for(lambda: any(alert.items() >= wanted for alert in cluster.firing()), name, 60)


def test_a_healthy_cluster_has_no_finding_and_no_alert(cluster, running):
    running(*(cluster.rank(n, JOB.format(1), n) for n in [1, 2]))
    cluster.await_report(lambda r: r["status"] == "healthy" and r["jobs"], "all the data", "10s")
    wait_for(lambda: not cluster.firing(), "the alerts of the start to clear", 30)
    time.sleep(8)
    report = cluster.prometheus.cluster("--since=10s", "--check")
    assert (report["status"], report["nodes"], report["switches"]) == ("healthy", 4, 8)
    assert report["findings"] == cluster.firing() == []
    assert job_in(report, "slurm/1")["nodes"] == 2


def test_uneven_uplinks_are_named_until_they_are_mended(cluster):
    leaf_spine, leaf, spine = cluster.leaf_spine, 3, random.choice(NUMBERS)
    hops = "".join(
        f" nexthop via {at_spine(s, leaf)} weight {60 if s == spine else 1}" for s in NUMBERS
    )
    leaf_spine.leaves[leaf].shell("ip route replace default" + hops)
    leaf_spine.hosts[4].spawn(["iperf3", "--server"])
    leaf_spine.hosts[4].await_port(5201)
    flows = ["--parallel=100", "--bitrate=320k", "--length=8k", "--pacing-timer=50000"]
    traffic = leaf_spine.hosts[leaf].spawn(
        ["iperf3", "--client", host_address(4), "--time=300", *flows]
    )
    (finding,) = problems(cluster.await_report(problems, "the uneven uplinks", "25s"))
    assert (finding["kind"], finding["switch"]) == ("uneven_uplinks", f"leaf{leaf}")
    assert finding["interface"] == f"spine{spine}" and len(finding["evidence"]) == 4
    await_alert(cluster, "WhystallUnevenUplinks", switch=f"leaf{leaf}")

    leaf_spine.use_spines(leaf, NUMBERS)
    cluster.await_report(lambda r: r["findings"] == [], "silence", "25s")
    upward = f'sum(switch_interface:whystall_uplink_transmit:ratio{{switch="leaf{leaf}"}})'
    assert cluster.prometheus.query(upward)[None] > 0.15, "the traffic has stopped"
    end_family(traffic)


def test_the_bad_port_is_told_from_decoys_and_its_recovery_is_reported(cluster, running):
    # These count errors under a port's alias, and leaf1 also announces its ports by theirs.
    spine, leaf = random.choice(SONIC_SPINES), random.choice([1, 2])
    decoy = f"spine{random.choice(NUMBERS)}"
    port = f"spine{spine} leaf{leaf}"
    print("the port is", port)
    running(*(cluster.rank(n, JOB.format(2), n) for n in [1, 2]))
    cluster.await_report(lambda r: job_in(r, "slurm/2").get("nodes") == 2, "the job")
    cluster.switches.set_errors(decoy, "leaf4", rate=500)
    cluster.switches.set_errors(f"spine{spine}", f"leaf{leaf}", rate=50)
    cluster.leaf_spine.lose_up(leaf, spine, 8)
    for n in [1, 2]:
        cluster.cards[n].set_rates(NIC, 0.4 * USUAL_BANDWIDTH, roce_adp_retrans=5000)

    lost = "sum(increase(whystall_mesh_lost_probes_total{direction='outbound'}[40s])) > 40"
    wait_for(lambda: cluster.prometheus.query(lost), "enough loss to place it")
    chain = ["symbol errors", "LLDP", "on the way out", "node1 fell", "node2 fell", "adp_retrans"]
    await_alert(
        cluster, "WhystallSwitchPortErrors", switch=f"spine{spine}", interface=f"leaf{leaf}"
    )
    await_alert(cluster, "WhystallRdmaTrouble", kind="rdma_loss")
    await_alert(cluster, "WhystallProbesLost", direction="outbound")
    report = cluster.await_report(lambda r: all(w in str(problems(r)) for w in chain), "the port")
    (finding,) = problems(report)
    assert (finding["subject"], finding["severity"]) == (port, "critical")
    assert "slurm/2" in finding["jobs"] and finding["nodes"] == ["node1", "node2"]
    assert f"LLDP shows its cable to lead to leaf{leaf} spine{spine}" in finding["evidence"]
    assert finding["advice"].startswith(f"disable port leaf{leaf} on spine{spine}")
    assert [f["subject"] for f in report["findings"] if f is not finding] == [f"{decoy} leaf4"]
    text = try_cluster(cluster.prometheus.url, "--since=50s", "--job=2", "--check")
    print(text.stdout)
    assert text.returncode == 4 and port in text.stdout and "leaf4 counts" not in text.stdout

    cluster.take_down(spine, leaf)
    cluster.switches.set_errors(f"spine{spine}", f"leaf{leaf}", rate=0)
    cluster.switches.set_errors(decoy, "leaf4", rate=0)
    for n in [1, 2]:
        cluster.cards[n].set_rates(NIC, USUAL_BANDWIDTH, roce_adp_retrans=0)

    def recovery(report):
        return [f for f in report["findings"] if (f["subject"], f["state"]) == (port, "recovered")]

    report = cluster.await_report(lambda r: recovery(r) and not problems(r), "the recovery")
    assert re.search("is down now.*slurm/2 has recovered", recovery(report)[0]["text"])


def test_one_starved_rank_of_eight_is_the_straggler(cluster, running):
    disk, starved = cluster.lab.disk(), random.randrange(8)
    disks = {0: cluster.lab.disk(), starved: disk}  # a sound disk is no reason for blame
    for rank in range(8):
        data = {"data": disks[rank].data} if rank in disks else {}
        running(cluster.rank(1 + rank // 2, JOB.format(3), rank, **data))
    disk.slow_down(read_ms=60)
    node = f"node{1 + starved // 2}"
    report = cluster.await_report(
        lambda r: kinds(r) == ["straggler"] and job_in(r, "slurm/3").get("ranks") == 8,
        "the straggler",
        "10s",
    )
    job = report["jobs"][0]
    assert (job["id"], job["nodes"], problems(report)[0]["subject"]) == ("slurm/3", 4, node)
    straggler = job["straggler"]
    assert (straggler["node"], straggler["rank"], straggler["source"]) == (node, starved, disk.name)
    await_alert(
        cluster,
        "WhystallStraggler",
        workload="slurm/3",
        instance=cluster.agents[1 + starved // 2].address,
    )
    await_alert(cluster, "WhystallJobStalled", workload="slurm/3")


def test_a_slow_server_under_three_jobs_is_one_finding_and_two_pods_are_one_job(cluster, running):
    # The traffic is light, so that its few flows cannot load the uplinks unevenly.
    reads = {"access": "http", "data": f"http://{SERVER}:8080/files", "batch": 1}
    running(cluster.rank(1, JOB.format(4), **reads, copy="pinned", read_loss=True))
    running(cluster.rank(3, JOB.format(5), **reads))
    running(*(cluster.pod(n, f"llm-{n}", "run-7", **reads) for n in [3, 4]))
    cluster.leaf_spine.slow_down(350)
    jobs = ["k8s/ml/run-7", "slurm/4", "slurm/5"]
    report = cluster.await_report(
        lambda r: [(f["jobs"], len(f["nodes"])) for f in problems(r)] == [(jobs, 3)],
        "one finding",
        "10s",
    )
    assert (kinds(report), problems(report)[0]["subject"]) == (["slow_storage"], f"{SERVER}:8080")
    await_alert(cluster, "WhystallSharedStorageSlow", source=f"{SERVER}:8080")

    report = cluster.await_report(lambda r: r["jobs"][0]["id"] == jobs[0], "the ranking", "10s")
    assert (report["jobs"][0]["nodes"], report["jobs"][0]["ranks"]) == (2, 2)
    assert (
        job_in(report, "slurm/4")["gpu_measured"] and not job_in(report, "slurm/5")["gpu_measured"]
    )


def test_an_agent_that_stops_is_missing_and_no_link_is_blamed(cluster):
    end_family(cluster.agents[4].process)
    report = cluster.await_report(lambda r: "node4" in str(r["missing"]), "the gap", "10s")
    assert report["status"] != "healthy"
    await_alert(cluster, "WhystallAgentDown", instance=cluster.agents[4].address)
    findings = cluster.prometheus.cluster("--since=10s")["findings"]
    assert not {"lossy_link", "return_loss", "path_loss"} & {f["kind"] for f in findings}


@pytest.mark.parametrize("name", BOARDS)
def test_every_panel_of_a_dashboard_has_data(cluster, name):
    """It queries the series that the tests above have left in Prometheus. What shows only the
    present has its answers checked in test_stores.py."""

    def board_of(workload):
        chosen = {"workload": workload, "instance": cluster.agents[1].address, "switch": "leaf1"}
        store = cluster.prometheus
        return Dashboard(name, store, store.started, time.time(), **chosen)

    # The GPU job's steps never sleep, and leave no sign.
    boards = [board_of("slurm/4"), board_of("slurm/5")]
    titles = [
        title
        for title, panel in boards[0].panels.items()
        if not panel["targets"][0].get("instant") or "$__range" in panel["targets"][0]["expr"]
    ]
    assert len(titles) >= 8
    assert [title for title in titles if not any(b.has_data(title) for b in boards)] == []
