"""What is measured about a job's servers, and what probes do to them."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kernel.test_agent import check_with_promtool
from kernel.test_packets import PORT, sender, start_reader
from lab.agent import Agent
from lab.jobs import NAMED
from lab.network import SERVER, TRAFFIC
from lab.system import NOBODY, wait_for

PEER = f"{SERVER}:8080"


def test_the_agent_probes_only_during_the_stall_and_the_server_sees_nothing(lab):
    store = lab.store()
    job = store.job(f"http://{PEER}")
    agent = Agent(lab, *lab.selectors([job]), config="verdict: {window: 3s}")
    agent.wait_for(lambda s: s.select("verdict", cause="healthy"), "a verdict")
    syns = store.client.counter("Tcp", "ActiveOpens")
    accepted = store.server.counter("Tcp", "PassiveOpens")

    store.slow_down(25)
    start = time.monotonic()
    scrape = agent.wait_for(
        lambda s: s.total("peer_latency_seconds_count", stage="probe") >= 20, "answers to probes"
    )
    sent = store.client.counter("Tcp", "ActiveOpens") - syns
    assert 20 <= sent <= 10 * (time.monotonic() - start)
    assert store.server.counter("Tcp", "PassiveOpens") - accepted <= 2
    assert scrape.select("verdict", reason="slow_server")
    assert scrape.total("source_stall_seconds_total", source=PEER) > 1
    assert scrape.total("stall_seconds_total", hop="network") < 0.3
    assert scrape.select("net_latency_seconds_count", interface="eth0", netns=store.client.netns)
    check_with_promtool(lab, scrape)

    store.slow_down(0)
    agent.wait_for(lambda s: s.select("verdict", cause="healthy"), "the stall to end")
    syns = store.client.counter("Tcp", "ActiveOpens")
    time.sleep(1.5)
    assert store.client.counter("Tcp", "ActiveOpens") == syns


def test_a_peers_times_and_bytes_are_those_of_the_traffic(lab):
    store = lab.store()
    store.slow_down(50)
    store.router.narrow("to_client", "20mbit")
    urls = [f"http://{PEER}/files/{number}" for number in range(10)]
    curl = [
        "curl",
        "--silent",
        "--noproxy",
        "*",
        "--header",
        "Connection: close",
        "--output-dir",
        lab.directory,
    ]
    report = lab.diagnose_during(*store.client.prefix, *curl, "--remote-name-all", *urls)

    (peer,) = report["peers"]
    assert (peer["name"], peer["netns"]) == (PEER, store.client.netns)
    assert peer["bytes_received"] == pytest.approx(10 << 16, rel=0.03)
    assert peer["latencies"]["connect"]["count"] == peer["latencies"]["first_byte"]["count"] == 10
    assert peer["latencies"]["connect"]["p50_seconds"] < 0.01
    assert 0.045 < peer["latencies"]["first_byte"]["p50_seconds"] < 0.08
    # What exceeds the queue's burst of 16 KiB flows at its rate.
    assert peer["waited_seconds"]["streaming"] == pytest.approx(10 * 50_000 * 8 / 20e6, rel=0.4)


@pytest.mark.parametrize(
    "style, addresses",
    [
        pytest.param("reset", 1, marks=pytest.mark.quick),
        ("short", 1),
        ("kept", 1),
        ("abandoned", 1),
        ("half_closed", 1),
        ("kept", 400),
        ("reset", 400),
    ],
)
def test_bytes_agree_with_the_sockets_own_counts(lab, style, addresses):
    """A queue that a timer empties interrupts the hooks, so that the kernel skips some."""
    store = lab.store("cubic")
    store.spread()
    store.server.shell("ip link set eth0 gso_max_segs 1")
    store.server.narrow("eth0", "200mbit")
    counts = lab.directory / "counts"
    job = [sys.executable, Path(__file__).with_name("counting_job.py"), style, addresses, counts]
    report = lab.diagnose_during(*store.client.prefix, *job)
    own = [json.loads(line) for line in counts.read_text().splitlines()]
    for field in ["bytes_sent", "bytes_received"]:
        truth = sum(worker[field] for worker in own)
        found = sum(peer[field] for peer in report["peers"])
        print(field, truth, found)
        assert truth > 10_000 and found == pytest.approx(truth, rel=0.01)


def test_another_users_connections_take_nothing_from_a_job(lab):
    store = lab.store()
    store.slow_down(25)
    # As text, since the checkout may be closed to that user.
    code = Path(__file__).with_name("greedy_job.py").read_text()
    gate = lab.directory / "gate"
    limit = ["prlimit", "--nofile=20000"]
    greedy = store.client.spawn(
        [*limit, *NOBODY, "/usr/bin/python3", "-c", code, gate], stdout=subprocess.PIPE
    )
    agent = Agent(lab, f"--pid={greedy.pid}")
    agent.wait_for(lambda s: s.select("trainer_seconds_total"), "the first job to be watched")
    gate.touch()
    assert greedy.stdout.readline() == b"full\n"
    job = store.job(f"http://{PEER}", name_hex=NAMED)
    agent.wait_for(lambda s: s.select("verdict", reason="slow_server"), "the second job's verdict")

    report = lab.run_diagnose("--duration=3s", agent.flag).report
    lab.expect(job, "endpoint_saturation/slow_server", report, subject=PEER, confidence="high")
    (told,) = [spot["why"] for spot in report["blind_spots"] if "its share" in spot["why"]]
    assert told.startswith(f"process/{greedy.pid} ")
    assert agent.scrape().total("events_lost_total") == 0


@pytest.mark.parametrize("waiting", ["blocking", "events"])
def test_a_server_is_named_though_a_nameless_thread_talks_to_200_ranks(lab, waiting):
    store = lab.store()
    store.slow_down(50)
    job = [
        sys.executable,
        Path(__file__).with_name("crowded_job.py"),
        f"http://{PEER}/files/absent",
    ]
    report = lab.diagnose_during(*store.client.prefix, *job, waiting)
    (server,) = [peer for peer in report["peers"] if peer["name"] == PEER]
    assert server["latencies"]["first_byte"]["count"] >= 30


def test_a_server_that_stops_under_an_event_loop_is_unresponsive(lab):
    store = lab.store()
    job = store.job(client="helper", fresh=True)
    agent = Agent(lab, *lab.selectors([job]), config="verdict: {window: 2s}")
    agent.wait_for(lambda s: s.select("verdict"), "a verdict")
    store.stop()
    scrape = agent.wait_for(lambda s: s.select("verdict", reason="unresponsive"), "the hang")
    assert scrape.total("source_stall_seconds_total", source=f"{SERVER}:80") > 0.5


def test_connections_that_await_nothing_are_no_stall(lab):
    store = lab.store()
    start_reader(lab, store.server, "tcp")
    ready = lab.directory / "ready"
    idler = store.client.spawn([*TRAFFIC, "idle", SERVER, PORT, ready])
    wait_for(ready.exists, "the connections")
    report = lab.diagnose(seconds=6, flags=[f"--pid={idler.pid}"])
    assert idler.poll() is None and report["jobs"][0]["stall_ratio"] < 0.05
    assert sum(peer["probes"] for peer in report["peers"]) == 0


def test_a_long_upload_is_neither_an_input_stall_nor_a_hang(lab):
    store = lab.store("cubic")
    start_reader(lab, store.server, "tcp")
    store.router.narrow("to_server", "16mbit")
    report = lab.diagnose_during(*sender(store.client, "tcp", SERVER, 160, 1e6, size=65536))
    assert report["jobs"][0]["stall_ratio"] < 0.15
    assert report["peers"][0]["waited_seconds"]["send"] > 1.5


def test_fuse_requests_are_timed_by_mount_and_opcode(lab):
    mount = lab.mount()
    mount.slow_down(read_ms=30)
    report = lab.diagnose_during("dd", f"if={mount.path}/data", "of=/dev/null", "bs=4k", "count=20")
    ops = {
        op["op"]: op["stages"]["total"]
        for op in report["mount_ops"]
        if op["mount"] == str(mount.path)
    }
    assert ops["READ"]["count"] == 20 and 0.025 < ops["READ"]["p50_seconds"] < 0.045
    assert ops["OPEN"]["count"] == 1 and ops["OPEN"]["p50_seconds"] < 0.025
