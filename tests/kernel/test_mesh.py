"""Probes between agents."""

import json
import time

import pytest

from kernel.test_agent import check_with_promtool
from lab.agent import NO_COLLECTORS, agent_on
from lab.leaf_spine import NUMBERS, UNLIMITED, LeafSpine, at_spine
from lab.network import CLIENT, SERVER, SERVER_V6, Network, by_count
from lab.prometheus import Prometheus
from lab.system import wait_for

pytestmark = pytest.mark.aside
ASK = """
import socket, struct, sys
probe = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
probe.settimeout(1)
for kind, size in [(0, 24), (0, 500), (0, 23), (1, 24)]:
    packet = (b"wsm1" + struct.pack("!BxxxII", kind, 7, size) + bytes(500))[:size]
    probe.sendto(packet, (sys.argv[1], 10472))
try:
    while True:
        print(len(probe.recv(2000)))
except TimeoutError:
    pass
"""


def member(lab, host, name, *flags, mesh=""):
    return agent_on(lab, host, name, *NO_COLLECTORS, *flags, config=f"mesh: {{rate: 400, {mesh}}}")


def losses(scrape):
    return {
        d: scrape.total("mesh_lost_probes_total", direction=d)
        for d in ["outbound", "return", "unknown"]
    }


def await_method(agent, method):
    return agent.wait_for(lambda s: s.total("mesh_peer_up", method=method), f"probes by {method}")


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_loss_on_the_way_out_is_told_from_loss_on_the_way_back(lab, family):
    network, file = Network(lab), lab.directory / "peers.json"
    network.router.shell(UNLIMITED)
    targets = [CLIENT, SERVER] if family == "ipv4" else ["[fd00:1::2]", f"[{SERVER_V6}]"]
    file.write_text(json.dumps([{"targets": [f"{target}:10470" for target in targets]}]))
    flags = [f"--mesh.peers-file={file}", "--mesh.responder"]
    near = member(lab, network.client, "near", *flags, mesh="retrace: 5s")
    far = member(lab, network.server, "far", *flags, mesh="retrace: 5s")
    for agent in [near, far]:
        assert set(losses(await_method(agent, "echo")).values()) == {0}

    network.router.drop("forward", f'iifname "to_client" {by_count(10)}')
    out = losses(near.wait_for(lambda s: losses(s)["outbound"] > 40, "outbound loss"))
    back = losses(scrape := far.wait_for(lambda s: losses(s)["return"] > 40, "return loss"))
    assert out["return"] == out["unknown"] == back["outbound"] == back["unknown"] == 0
    router = "10.0.2.1" if family == "ipv4" else "fd00:2::1"
    assert {labels["path"] for labels, _ in scrape.select("mesh_probes_total")} == {router}
    check_with_promtool(lab, scrape)


def test_a_peer_with_no_agent_is_probed_by_tcp_and_one_that_is_gone_loses_nothing(lab):
    network = Network(lab)
    agent = member(lab, network.client, "near", f"--mesh.hosts={CLIENT},{SERVER}")
    await_method(agent, "tcp")
    agent.wait_for(lambda s: s.select("mesh_probes_total", path="10.0.1.1"), "the path")
    network.router.drop("forward", "")
    agent.wait_for(lambda s: s.total("mesh_peer_up") == 0, "the peer to be down")
    network.router.shell("nft flush ruleset")
    assert set(losses(await_method(agent, "tcp")).values()) == {0}
    network.lose(5)
    lost = losses(agent.wait_for(lambda s: losses(s)["unknown"] >= 5, "loss"))
    assert lost["outbound"] == lost["return"] == 0


@pytest.mark.quick
def test_the_responder_answers_only_listed_peers_and_never_with_more(lab):
    network = Network(lab)
    flags = [f"--mesh.hosts={CLIENT},{SERVER}", "--mesh.responder", "--no-probe"]
    agent = member(lab, network.server, "far", *flags)
    agent.wait_for(lambda s: s.total("mesh_listed_peers") == 2, "the list")
    assert network.client.run("/usr/bin/python3", "-IS", "-c", ASK, SERVER).split() == ["24", "500"]
    assert network.router.run("/usr/bin/python3", "-IS", "-c", ASK, SERVER) == ""
    scrape = agent.wait_for(lambda s: s.total("mesh_requests_total") == 8, "the counts")
    assert scrape.total("mesh_requests_total", outcome="answered") == 2
    assert not scrape.select("mesh_probes_total")


def test_the_cost_does_not_grow_with_the_list_and_the_list_is_followed(lab):
    network, file = Network(lab), lab.directory / "hosts"
    network.server.shell("ip route add local 10.9.0.0/16 dev lo")
    network.router.shell(f"ip route add 10.9.0.0/16 via {SERVER}")
    file.write_text(f"{CLIENT}\n10.9.0.[1-2]\n")
    agent = member(lab, network.client, "near", f"--mesh.peers-file={file}", mesh="retrace: 5s")
    agent.wait_for(lambda s: s.total("mesh_peer_up") == 2, "two peers")
    file.write_text(f"{CLIENT}\n10.9.[1-200].[1-250]\n")
    scrape = agent.wait_for(lambda s: s.total("mesh_peer_up") == 4, "four peers")
    assert scrape.total("mesh_listed_peers") == 50_001 and len(scrape.select("mesh_peer_up")) == 4
    start, before = time.monotonic(), network.server.counter("Tcp", "OutRsts")
    time.sleep(2)
    assert 0 < network.server.counter("Tcp", "OutRsts") - before < 450 * (time.monotonic() - start)


def test_sprayed_packets_are_said_to_have_no_one_path(lab):
    leaf_spine = LeafSpine(lab)
    leaf_spine.leaves[1].shell(
        "nft add table ip spray;"
        "nft 'add chain ip spray pre { type filter hook prerouting priority -150; }';"
        "nft add rule ip spray pre iifname host meta mark set numgen random mod 4 offset 1"
    )
    for s in NUMBERS:
        leaf_spine.leaves[1].shell(
            f"ip rule add fwmark {s} table {s}; ip route add default via {at_spine(s, 1)} table {s}"
        )
    flags = ["--mesh.hosts=10.0.[1-2].2", "--mesh.responder"]
    far = member(lab, leaf_spine.hosts[2], "far", *flags, mesh="flows: 24")
    near = member(lab, leaf_spine.hosts[1], "near", *flags, mesh="flows: 24")
    prometheus = Prometheus(lab, near, far)
    assert {
        labels["path"] for labels, _ in await_method(near, "echo").select("mesh_probes_total")
    } == {"sprayed"}
    leaf_spine.lose_up(1, 3, 30)
    wait_for(
        lambda: prometheus.query(
            "increase(whystall_mesh_lost_probes_total{path='sprayed'}[9s]) > 20"
        ),
        "loss",
    )
    report = prometheus.cluster("--since=1m")
    assert "a flow has no one path" in report["notes"][0]
    assert "path_loss" in [finding["kind"] for finding in report["findings"]]
