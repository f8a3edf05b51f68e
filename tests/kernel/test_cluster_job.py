"""A real PyTorch job on two nodes, whose ranks meet in gloo. One of them decodes slowly."""

import concurrent.futures
import json
import re
import subprocess
import time
import types

import pytest

from lab.agent import NO_DISCOVERY, agent_on
from lab.jobs import torch_stacks
from lab.lab import Lab
from lab.network import CLIENT, Network
from lab.prometheus import Prometheus, try_cluster
from lab.system import WHYSTALL, run

pytestmark = pytest.mark.alone
SECONDS = 20
# As for task 6 of the array 4705.
SLURM = {
    "SLURM_JOB_ID": 4711,
    "SLURM_JOB_NAME": "resnet",
    "SLURM_ARRAY_JOB_ID": 4705,
    "SLURM_ARRAY_TASK_ID": 6,
}


# Of gloo's connection, one rank has made it and the other has accepted it.
@pytest.fixture(scope="module", params=[0, 1])
def job(request):
    with Lab(torch_stacks()[-1]) as lab:
        network, slow = Network(lab), request.param
        hosts, agents, launches = [network.client, network.server], [], []
        for rank, host in enumerate(hosts):
            cgroup = lab.cgroup(f"node{rank}/slurm/uid_0/job_4711")
            config = f"jobs: {{cgroups: ['{cgroup.cpu}']}}"
            agents.append(agent_on(lab, host, f"node{rank}", NO_DISCOVERY, config=config))
            variables = {"RANK": rank, "WORLD_SIZE": 2, "MASTER_ADDR": CLIENT, "MASTER_PORT": 29500}
            launches.append(
                {
                    "host": host,
                    "cgroup": cgroup,
                    "environment": {**SLURM, **variables, "GLOO_SOCKET_IFNAME": "eth0"},
                    "decode_ms": 12 if rank == slow else 0,
                }
            )
        prometheus = Prometheus(lab, *agents)
        with concurrent.futures.ThreadPoolExecutor() as pool:  # neither starts without the other
            ranks = list(
                pool.map(lambda launch: lab.job(workers=1, step_ms=30, **launch), launches)
            )
        started = time.time()
        time.sleep(SECONDS + 4)
        late = ranks[slow]
        yield types.SimpleNamespace(
            prometheus=prometheus,
            agents=agents,
            slow=slow,
            started=started,
            stall=late.truth(late.trainers[0], "next", time.time() - SECONDS, time.time()),
        )


def check_report(job, report):
    (found,) = report["jobs"]
    assert (found["id"], found["nodes"], found["ranks"]) == ("slurm/4711", 2, 2)
    assert (found["name"], found["owner"], found["alias"]) == ("resnet", "root", "4705_6")
    assert job.stall > 0.4 and found["time"]["input"] == pytest.approx(job.stall, abs=0.08)
    story = found["report"]
    assert story["state"] == "stalled"
    assert story["other_nodes_time"]["other_ranks"] == pytest.approx(job.stall, abs=0.12)
    (late,) = story["late"]
    assert [(r["node"], r["rank"]) for r in late["ranks"]] == [(f"node{job.slow}", job.slow)]
    assert (late["reason"], late["node_fault"]) == ("cpu_bound", None)
    assert (late["fix"]["setting"], late["fix"]["from"]) == ("num_workers", 1)
    assert late["fix"]["to"] > 1 and late["fix"]["speedup"] > 1.2
    assert [(f["kind"], f["subject"]) for f in report["findings"]] == [
        ("straggler", f"node{job.slow}")
    ]
    return late


def check_text(job, done):
    print(done.stdout)
    assert done.returncode == 4 and done.stdout.count("holds up") == 1
    assert f"STALLED  rank {job.slow} on node{job.slow} holds up slurm/4711" in done.stdout
    assert "(cpu_bound)" in done.stdout and "set num_workers from 1 to" in done.stdout
    assert "replace" not in done.stdout and "drain" not in done.stdout


@pytest.mark.parametrize("typed", ["4711", "slurm/4711", "4705_6", "4705", "4711.0", "resnet"])
def test_one_report_names_the_slow_rank_its_cause_and_its_fix(job, typed):
    check_report(job, job.prometheus.cluster(f"--since={SECONDS}s", "--job", typed))


def test_a_job_that_has_run_for_little_of_the_window_is_judged_by_its_own_time(job):
    report = job.prometheus.cluster("--job=4711")
    check_report(job, report)
    assert report["jobs"][0]["slowest"]["stall_ratio"] == pytest.approx(job.stall, abs=0.08)


def test_the_text_is_one_report_and_blames_no_node(job):
    check_text(job, try_cluster(job.prometheus.url, f"--since={SECONDS}s", "--job=4711", "--check"))


def test_the_bill_has_both_ranks_lose_what_the_slow_one_does(job):
    bill = job.prometheus.cluster("--since=7d")["bill"]
    (line,) = bill["jobs"]
    assert (line["id"], line["owner"], line["reason"]) == ("slurm/4705_*", "root", "cpu_bound")
    lost = 2 * job.stall * (time.time() - job.started - 2)  # the last ticks have not been scraped
    assert line["upper_bound"] and line["gpu_lost_seconds"] == pytest.approx(lost, rel=0.2)


def test_the_nodes_summaries_give_the_same_report_with_the_code(job, tmp_path):
    folder = tmp_path / "whystall-4705_6"
    folder.mkdir()
    (tmp_path / "config.json").write_text("{}")
    for _ in range(2):  # as if it had been requeued
        for rank, agent in enumerate(job.agents):
            with (folder / f"node{rank}.json").open("a") as file:
                file.write(run(WHYSTALL, "summary", "--job=4711", "--json", agent.flag) + "\n")

    def cluster(*flags):
        command = [WHYSTALL, "cluster", "--from", *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=30)

    for paths in [[folder], [tmp_path], sorted(folder.iterdir())]:
        report = json.loads(cluster(*paths, "--json").stdout)
        assert re.search(r"% steps.py:\d+ burn", check_report(job, report)["code"][0])
        assert report["missing"] == []
    check_text(job, cluster(folder, "--check"))

    (folder / "node0.json").write_text('{"schema": 1, "id"')
    done = cluster(folder, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 1 and [m["what"] for m in report["missing"]] == ["summaries", "ranks"]
    for wrong, words in [(folder / "node0.json", "cut short"), (folder / "none", "there is no")]:
        done = cluster(wrong)
        assert done.returncode == 2 and words in done.stderr and str(wrong) in done.stderr
