import json
import os

import pytest

from kernel.test_packets import check_counted_once, sender, stages_in, start_reader
from lab.leaf_spine import UNLIMITED, trace
from lab.network import SERVER, Network


def test_a_long_clean_link_is_distance(lab):
    store = lab.store("cubic")
    store.delay(100)
    job = store.job(workers=1, batch=2)
    outcome = lab.expect(job, "network_congestion/distance", subject=f"{SERVER}:80", hop_share=0.6)

    # A collector is a blind spot exactly where this kernel lacks its tracepoint.
    blind = {spot["collector"] for spot in outcome.report["blind_spots"]}
    for collector, event in [("fuse", "fuse/fuse_request_end"), ("net", "sock/sk_data_ready")]:
        assert (collector in blind) != os.path.exists("/sys/kernel/tracing/events/" + event)


def test_a_delayed_link_takes_as_long_as_mtr_says(lab):
    network = Network(lab)
    for host in [network.router, network.server]:
        host.shell(UNLIMITED)
    network.router.shell("tc qdisc add dev to_server root netem delay 50ms")
    report = trace(network.client, SERVER, "--flows", "1", "-c", "20", "-i", "0.1")
    mtr = json.loads(network.client.run("mtr", "-nj", "-c20", "-i0.1", "-G1", SERVER))
    ours = report["paths"][0]["hops"][-1]["mean_seconds"] * 1000
    theirs = mtr["report"]["hubs"][-1]["Avg"]
    print(f"over a link delayed by 50 ms: {ours:.1f} ms, and mtr {theirs:.1f} ms")
    assert ours == pytest.approx(theirs, rel=0.1)
    assert ("latency_step", SERVER) in [(f["kind"], f["to"]) for f in report["findings"]]


def test_a_packet_that_crosses_a_bond_counts_once(lab):
    check_counted_once(lab, bonded=True)


def test_steps_of_the_wall_clock_make_no_latency(lab):
    network = Network(lab)
    network.client.shell("tc qdisc add dev eth0 root netem delay 20ms")
    start_reader(lab, network.server, "tcp", delay_ms=30)
    steps = "while :; do date -s '+1 hour'; sleep 0.05; date -s '-1 hour'; sleep 0.05; done"
    stepper = lab.spawn(["sh", "-c", steps])
    report = lab.diagnose_during(
        *sender(network.client, "tcp", SERVER, 30, 10), hosts=[network.server]
    )
    assert stepper.poll() is None
    stages = stages_in(report, network.client, network.server)
    assert stages[network.server, "eth0", "socket"]["p50_seconds"] > 0.025
    assert stages[network.client, "eth0", "qdisc"]["p50_seconds"] > 0.017
    assert all(latency["p99_seconds"] < 1 for latency in stages.values())
