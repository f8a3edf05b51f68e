"""whystall cluster against stores that are large, empty, guarded or failing."""

import base64
import functools
import json
import urllib.error

import pytest

from lab.browser import Browser
from lab.fleet import PARTS, Fleet, Writer, encode_samples, writable_prometheus
from lab.fleet_day import LONG_BLOCKS
from lab.lab import Lab
from lab.certificates import make_certificate
from lab.metric_stores import VictoriaMetrics, unpacked
from lab.otlp import Receiver
from lab.prometheus import try_cluster
from lab.system import ROOT, free_port, run

pytestmark = pytest.mark.aside
SECRET = "hunter2-hunter2"
HOSTILE = 'a"} or vector(1) #\\|.*<script>console.error(1)</script>\x1b[2J'
EMPTY = {"status": "success", "data": {"resultType": "vector", "result": []}}


@pytest.fixture(scope="module")
def store():
    """Each test has a part of it, under a label of its own."""
    with Lab() as lab:
        yield writable_prometheus(lab)


def writer_for(store, group):
    writer = Writer(store, minutes=5, ahead=5)
    add = writer.add
    writer.add = lambda *values, **labels: add(*values, group=group, **labels)
    return writer


def answer(document, status=200):
    return status, {}, json.dumps(document).encode()


@pytest.mark.quick
def test_the_faults_of_a_simulated_fleet_are_found(store):
    fleet = Fleet(writer_for(store, "fleet"), 128, seed=1)
    report = store.cluster("--label=group=fleet", "--since=2m")
    fleet.check(report)
    assert report["recent_seconds"] >= 48, "a fifth of the window holds too few scrapes"


@pytest.mark.parametrize(
    "start, refusal",
    [
        (lambda lab: writable_prometheus(lab, "--query.max-samples=1500"), "too many samples"),
        (
            lambda lab: writable_prometheus(
                lab, "--query.max-samples=1500", program=unpacked("prometheus")
            ),
            "too many samples",
        ),
        (
            lambda lab: VictoriaMetrics(lab, flags=["-search.maxUniqueTimeseries=500"]),
            "maxUniqueTimeseries",
        ),
    ],
    ids=["prometheus", "prometheus_3", "victoria"],
)
def test_queries_that_pass_a_stores_limits_are_split(lab, start, refusal):
    store = start(lab)
    fleet = Fleet(Writer(store, minutes=5, ahead=5), 256, seed=2)
    with pytest.raises(urllib.error.HTTPError) as refused:
        store.query("increase(whystall_stall_seconds_total[2m])")
    assert refusal in refused.value.read().decode()
    report = store.cluster("--since=2m")
    fleet.check(report)
    assert [job["ranks"] for job in report["jobs"]] == [512] * 4
    (line, *_) = store.cluster("--since=1h")["bill"]["jobs"]
    assert line["id"] == report["jobs"][0]["id"]
    assert line["gpu_lost_seconds"] == pytest.approx(512 * 0.5 * 300, rel=0.15)


@pytest.mark.parametrize("flags", [[], ["-search.maxQueryLen=3000"]], ids=["default", "lower"])
def test_a_job_with_more_nodes_than_one_query_can_name_is_read_whole(lab, flags):
    store = VictoriaMetrics(lab, flags=flags)
    writer = Writer(store, minutes=5, ahead=5)
    for node in range(600):
        name = f"gpu{node}.row7.hall-b.east.compute.example.org"
        add = functools.partial(writer.add, instance=name + ":10470")
        add("node_info", 1, hostname=name)
        add("collector_up", 1, collector="sched")
        add("workload_info", 1, workload="slurm/1")
        add("trainer_seconds_total", rate=1, workload="slurm/1")
        add("rank_stall_seconds_total", rate=0.5 * (node == 599), workload="slurm/1", rank=node)
    writer.flush()
    report = store.cluster("--since=2h", "--job=1")
    assert "only the job's own nodes" in report["notes"][0]
    assert (report["jobs"][0]["nodes"], report["jobs"][0]["straggler"]["rank"]) == (600, 599)


def test_a_long_window_is_shortened_for_a_fleet_but_not_for_one_job(store):
    fleet = Fleet(writer_for(store, "long"), 128, seed=3)
    flags, (node, local) = ["--label=group=long", "--since=7d"], fleet.starved
    report = store.cluster(*flags)
    assert (report["window_seconds"], report["bill"]["window_seconds"]) == (8 * 3600, 7 * 86400)
    assert "only the last 8 h" in report["notes"][0]
    report = store.cluster(*flags, f"--job={node // 64}")
    assert (report["window_seconds"], report["nodes"], report["bill"]) == (7 * 86400, 64, None)
    (late,) = report["jobs"][0]["report"]["late"]
    assert [(r["node"], r["rank"]) for r in late["ranks"]] == [
        (f"gpu{node}", fleet.rank(node, local))
    ]
    assert f"mend or replace nvme0n1 on gpu{node}" in late["node_fault"]
    for since in ["--since=7d", "--since=2m"]:
        done = try_cluster(store.url, flags[0], since, "--job=pretrain")
        assert done.returncode == 2 and "0 (of gus) and 1 (of gus)" in done.stderr


@pytest.mark.parametrize(
    "start", [lambda lab: writable_prometheus(lab, *LONG_BLOCKS), VictoriaMetrics], ids=["2", "vm"]
)
def test_a_requeued_job_loses_each_runs_waits_on_that_runs_gpus(lab, start):
    store = start(lab)
    writer = Writer(store, minutes=60, ahead=5)
    first, second = writer.times[20:101], writer.times[104:185]  # of 1,200 s each

    def run_on(node, job, rank, times, stall):
        labels = {"instance": node, "workload": f"slurm/{job}"}
        writer.add("collector_up", 1, instance=node, collector="sched")
        writer.add("node_info", 1, instance=node, hostname=node)
        kept = range(times[0], times[-1] + 300, times.step)
        gpus = encode_samples((t, 4 * (t in times)) for t in kept)
        writer.add_encoded("lockstep_gpus", gpus, **labels)
        for metric, rate, more in [
            ("trainer_seconds_total", 1, {}),
            ("rank_stall_seconds_total", stall, {"rank": rank}),
            ("job_seconds_total", stall, {"part": "input"}),
            ("job_seconds_total", 1 - stall, {"part": "compute"}),
        ]:
            samples = encode_samples((t, rate * (min(t, times[-1]) - times[0])) for t in kept)
            writer.add_encoded(metric, samples, **labels, **more)

    for node, times, stall in [(0, first, 0.5), (1, first, 0), (2, second, 0), (3, second, 0.1)]:
        run_on(f"moved{node}", 1, node % 2, times, stall)
        run_on(f"stayed{node}", 2, node % 2, first, stall)  # whose numbers repeat
    writer.flush()
    for flags in [["--since=59m"], ["--since=1d", "--job=1"]]:
        job = {job["id"]: job for job in store.cluster(*flags)["jobs"]}["slurm/1"]
        assert job["ranks"] == 2
        assert job["gpu_lost_seconds"] == pytest.approx(8 * 1200 * (0.5 + 0.1), rel=0.02)
    [job] = store.cluster("--since=1d", "--job=2")["jobs"]
    assert job["ranks"] == 4
    assert job["gpu_lost_seconds"] == pytest.approx(16 * 1200 * 0.5, rel=0.02)


def test_a_job_that_ended_an_hour_ago_is_told_as_ended_with_its_last_fix(lab):
    store = writable_prometheus(lab, *LONG_BLOCKS)
    writer, job = Writer(store, minutes=120, ahead=5), {"workload": "slurm/5", "instance": "n0"}
    writer.add("collector_up", 1, instance="n0", collector="sched")
    hour = writer.times[:240]
    fix = {"reason": "cpu_quota", "setting": "cpu_quota", "from": 1, "to": 3}
    for metric, start, rate, labels in [
        ("trainer_seconds_total", 0, 1, {}),
        ("rank_stall_seconds_total", 0, 0.6, {"rank": 0}),
        ("stall_seconds_total", 0, 0.6, {"hop": "ingest", "reason": "cpu_quota"}),
        ("job_seconds_total", 0, 0.6, {"part": "input"}),
        ("job_seconds_total", 0, 0.4, {"part": "compute"}),
        ("fix_speedup_ratio", 2.5, 0, {**fix, "request": "--cpus-per-task=3"}),
    ]:
        samples = encode_samples((t, start + rate * (t - hour[0])) for t in hour)
        writer.add_encoded(metric, samples, **job, **labels)
    writer.flush()
    done = try_cluster(store.url, "--since=7d", "--job=5", "--check")
    assert done.returncode == 0 and "diagnose" not in done.stdout, done.stdout
    assert "STALLED  slurm/5 waits 60%" in done.stdout and "it has ended" in done.stdout
    assert "to 3 cores, with --cpus-per-task=3: about 2.5 times as fast" in done.stdout


def test_ranks_that_stall_by_turns_and_overhead_show_in_every_view(lab, store):
    writer = writer_for(store, "turns")
    times = {
        "turns": {"input": 0.37, "compute": 0.63},
        "logs": {"input": 0.05, "overhead": 0.25, "compute": 0.7},
        "old": {},
    }
    for name, time in times.items():
        job = {"instance": name + "-node", "workload": name}
        writer.add("collector_up", 1, instance=job["instance"], collector="sched")
        writer.add("trainer_seconds_total", rate=8, **job)
        writer.add("stall_seconds_total", rate=0.4, hop="endpoint", reason="slow_device", **job)
        for rank in range(8):
            writer.add("rank_stall_seconds_total", rate=0.05, rank=rank, **job)
        for part, rate in time.items():
            writer.add("job_seconds_total", rate=rate, part=part, **job)
    verdict = {"cause": "trainer_overhead", "reason": "blocking_call"}
    writer.add("verdict", 1, instance="logs-node", workload="logs", **verdict)
    writer.flush()

    page, flags = lab.directory / "page.html", ["--label=group=turns", "--since=4m"]
    report = store.cluster(*flags, "--html", page)
    turns, logs, old = report["jobs"]
    assert (turns["stall_ratio"], turns["slowest"]["stall_ratio"]) == pytest.approx((0.37, 0.05))
    assert logs["time"] == pytest.approx({**dict.fromkeys(PARTS, 0), **times["logs"]})
    assert (old["stall_ratio"], old["time"]) == (pytest.approx(0.05), None)
    findings = {finding["subject"]: finding for finding in report["findings"]}
    assert [(s, f["kind"]) for s, f in findings.items()] == [
        ("turns", "stalled_job"),
        ("logs", "lost_time"),
    ]
    assert "blocking call" in findings["logs"]["evidence"][-1]
    for view in [try_cluster(store.url, *flags).stdout, page.read_text()]:
        assert "input 37%, compute 63%" in view and "ranks by turns" in view


def test_the_series_that_cumulus_exports_are_read(store):
    writer = writer_for(store, "cumulus")
    for port, rate in [("swp1", 0), ("swp2", 3)]:
        labels = {"net_host_name": "spine9", "instance": "collector", "interface": port}
        writer.add("nvswitch_interface_oper_state", 1, **labels)
        writer.add("nvswitch_interface_dot3_stats_symbol_errors_total", 500, rate, **labels)
        writer.add("nvswitch_interface_dot3_stats_fcs_errors", 500, 2 * rate, **labels)
    writer.flush()
    report = json.loads(
        try_cluster(store.url, "--label=group=cumulus", "--since=4m", "--json").stdout
    )
    (finding,) = report["findings"]
    assert (
        finding["subject"] == "spine9 swp2" and "1440 CRC and 720 symbol" in finding["evidence"][0]
    )
    assert {"nodes", "LLDP"} <= {missing["what"] for missing in report["missing"]}


def test_names_stay_text_in_queries_and_in_every_view(lab, store):
    writer = writer_for(store, HOSTILE)
    for node, stall in [(HOSTILE, 0.5), ("fine", 0)]:
        job = {"instance": node, "workload": HOSTILE}
        writer.add("collector_up", 1, instance=node, collector="sched")
        writer.add("trainer_seconds_total", rate=1, **job)
        writer.add("rank_stall_seconds_total", rate=stall, rank=int(stall > 0), **job)
        writer.add("source_stall_seconds_total", rate=stall, source="/" + HOSTILE, **job)
        writer.add("fs_wait_seconds_count", rate=1, instance=node, mountpoint="/" + HOSTILE)
    writer.flush()
    page = lab.directory / "page.html"
    flags = [f"--label=group={HOSTILE}", f"--job={HOSTILE}", "--since=4m"]
    (finding,) = store.cluster(*flags, "--html", page)["findings"]
    assert (
        finding["kind"] == "straggler" and "this node and not the server" in finding["evidence"][-1]
    )
    assert "\x1b" not in try_cluster(store.url, *flags).stdout
    browser = Browser(lab)
    assert browser.open(page) == []
    assert finding["text"] in browser.each("h1")[1]


def test_an_empty_store_is_missing_data_and_not_health(store):
    done = try_cluster(store.url, "--label=group=none", "--json", "--check")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"]) == (1, "incomplete")
    assert [missing["what"] for missing in report["missing"]] == ["nodes", "switches"]


@pytest.mark.parametrize(
    "reply, words",
    [
        (answer({**EMPTY, "warnings": ["a shard is down"]}), "a shard is down"),
        (answer({**EMPTY, "isPartial": True}), "partial"),
        (answer({"status": "error", "error": "too many samples"}, 422), "too many samples"),
        (answer({"status": "error", "error": f"bad {SECRET}"}, 400), "withheld"),
        ((429, {}, b"slow down"), "429"),
        ((200, {}, json.dumps(EMPTY).encode()[:-9]), "query API"),
    ],
)
def test_a_query_that_fails_or_is_partial_is_told(lab, reply, words):
    server, token = Receiver(lab), lab.directory / "token"
    token.write_bytes(b"\xef\xbb\xbf" + SECRET.encode() + b"\r\n")
    server.usual, server.script = answer(EMPTY), [answer(EMPTY), reply]
    done = try_cluster(
        server.url + "/sub/", "--json", "--bearer-token-file", token, "--tenant=team-a"
    )
    (missing,) = json.loads(done.stdout)["missing"]
    assert done.returncode == 1 and missing["failed"] and words in missing["why"]
    assert SECRET not in done.stdout + done.stderr
    assert {
        (r.path, r.headers["Authorization"], r.headers["X-Scope-OrgID"]) for r in server.requests
    } == {("/sub/api/v1/query", f"Bearer {SECRET}", "team-a")}


def test_a_store_that_refuses_hangs_or_is_down_is_an_error_without_the_password(lab):
    certificate, password = make_certificate(lab), lab.directory / "password"
    password.write_text(SECRET + "\n")
    server = Receiver(lab, certificate)
    flags = ["--user=sre", "--password-file", password, "--ca-file", certificate]
    flags += ["--cert-file", certificate, "--key-file", certificate.with_suffix(".key")]
    for secret in [password, certificate, certificate.with_suffix(".key")]:
        assert "would overwrite" in try_cluster(server.url, *flags, "--html", secret).stderr
    encoded = base64.b64encode(f"sre:{SECRET}".encode()).decode()
    server.script = [(401, {}, b""), answer({"status": "error", "error": encoded}, 400)]
    outcomes = [try_cluster(server.url, *flags) for _ in range(2)]
    assert server.requests[0].headers["Authorization"] == "Basic " + encoded
    server.released.clear()
    outcomes.append(try_cluster(server.url, *flags, "--timeout=1s"))
    outcomes.append(try_cluster(f"http://sre:{SECRET}@127.0.0.1:{free_port()}"))
    outcomes.append(try_cluster(f"sre:{SECRET}@127.0.0.1"))
    expected = [(3, "401"), (1, "withheld"), (1, "Timeout"), (1, "connect"), (2, "http://")]
    for done, (status, words) in zip(outcomes, expected):
        assert (done.returncode, done.stdout) == (status, "") and words in done.stderr
        assert SECRET not in done.stderr and encoded not in done.stderr


@pytest.mark.quick
def test_the_rules_pass_their_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", ROOT / "tests/data/rules_test.yml")


def test_hosts_that_share_an_instance_are_left_out_and_the_others_are_judged(store):
    writer = writer_for(store, "relayed")
    for host, instance, stall in [("a", HOSTILE, 0.9), ("b", HOSTILE, 0), ("c", "c:10470", 0.5)]:
        add = functools.partial(writer.add, instance=instance, exported_instance=host)
        add("node_info", 1, hostname=host)
        add("collector_up", 1, collector="sched")
        add("trainer_seconds_total", rate=1, workload=f"slurm/{host}")
        add("rank_stall_seconds_total", rate=stall, workload=f"slurm/{host}", rank=0)
    writer.flush()
    done = try_cluster(store.url, "--label=group=relayed", "--since=4m", "--json")
    report = json.loads(done.stdout)
    assert [(job["id"], job["slowest"]["node"]) for job in report["jobs"]] == [("slurm/c", "c")]
    [missing] = report["missing"]
    assert missing["why"].startswith("2 hosts are left out") and "honor_labels" in missing["remedy"]
