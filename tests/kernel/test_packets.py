"""A planted delay shows in its own stage and in no other, and counts agree with the kernel's."""

import json
import statistics
import time

import pytest

from bench import meter
from lab.agent import Agent
from lab.btf import hide_from_btf
from lab.network import SERVER, SERVER_V6, TRAFFIC, Host, Network, address
from lab.system import run, wait_for

pytestmark = pytest.mark.alone

PORT = 7000
GUEST_TOO = pytest.mark.guest_too


def start_reader(lab, host, protocol, delay_ms=0):
    log = lab.new_directory("reader") / "waits"
    host.spawn([*TRAFFIC, "read", protocol, PORT, delay_ms, log])
    wait_for(log.exists, "the reader")
    return log


def sender(host, protocol, server, count, per_second, size=100):
    return [*host.prefix, *TRAFFIC, "send", protocol, server, PORT, count, per_second, size]


def stages_in(report, *hosts):
    """By (host, interface, stage)."""
    return {
        (host, interface["name"], stage): latency
        for host in hosts
        for interface in report["interfaces"]
        if interface["netns"] == host.netns
        for stage, latency in interface["stages"].items()
    }


def assert_delay_only_at(place, planted, stages):
    print(f"planted {planted * 1e3:.1f} ms, found {stages[place]['p50_seconds'] * 1e3:.1f} ms")
    assert stages[place]["p50_seconds"] == pytest.approx(planted, rel=0.2)
    for other, latency in stages.items():
        assert other == place or latency["p50_seconds"] < planted / 5, other


@pytest.mark.parametrize(
    "protocol, server",
    [
        pytest.param("tcp", SERVER, id="tcp-ipv4", marks=pytest.mark.quick),
        pytest.param("tcp", SERVER_V6, id="tcp-ipv6"),
        pytest.param("udp", SERVER, id="udp-ipv4"),
        pytest.param("udp", SERVER_V6, id="udp-ipv6", marks=GUEST_TOO),
    ],
)
def test_a_slow_reader_shows_in_the_socket_stage(lab, protocol, server):
    network = Network(lab)
    log = start_reader(lab, network.server, protocol, delay_ms=30)
    report = lab.diagnose_during(
        *sender(network.client, protocol, server, 20, 12), hosts=[network.router, network.server]
    )

    stages = stages_in(report, network.client, network.router, network.server)
    planted = statistics.median(map(float, log.read_text().split()))
    assert_delay_only_at((network.server, "eth0", "socket"), planted, stages)
    assert (network.server, "eth0", "arrival") in stages
    assert (network.client, "eth0", "driver") in stages
    if protocol == "tcp":
        assert {(network.client, "eth0", "send"), (network.server, "eth0", "protocol")} <= set(
            stages
        )


@pytest.mark.parametrize(
    "server, hidden",
    [
        pytest.param(SERVER, [], id="ipv4", marks=GUEST_TOO),
        pytest.param(SERVER_V6, [], id="ipv6"),
        pytest.param(SERVER, ["QDISC"], id="as-on-linux-5.15", marks=GUEST_TOO),
    ],
)
def test_a_full_queue_shows_in_the_qdisc_stage(lab, server, hidden):
    if hidden:
        hide_from_btf(lab, *hidden)
    network = Network(lab)
    start_reader(lab, network.server, "udp")
    network.client.shell("tc qdisc add dev eth0 root tbf rate 100kbit burst 2k limit 2000")
    report = lab.diagnose_during(
        *sender(network.client, "udp", server, 300, 120, size=200),
        hosts=[network.router, network.server],
    )

    stages = stages_in(report, network.client, network.router, network.server)
    assert_delay_only_at((network.client, "eth0", "qdisc"), 2000 * 8 / 1e5, stages)
    dropped = json.loads(network.client.shell("tc -s -j qdisc show dev eth0"))[0]["drops"]
    counted = [
        d for d in report["drops"] if d["netns"] == network.client.netns and "qdisc" in d["reason"]
    ]
    assert dropped > 100 and {drop["interface"] for drop in counted} == {"eth0"}
    assert sum(drop["packets"] for drop in counted) == pytest.approx(dropped, rel=0.03)


def test_a_tcp_packet_that_the_queue_cuts_up_is_still_timed(lab):
    network = Network(lab, "cubic")
    start_reader(lab, network.server, "tcp")
    network.client.shell("tc qdisc add dev eth0 root tbf rate 4mbit burst 2k limit 100k")
    # Each write drains before the next, so its middle segment waits for half of it.
    report = lab.diagnose_during(*sender(network.client, "tcp", SERVER, 12, 8, size=14000))
    queue = stages_in(report, network.client)[network.client, "eth0", "qdisc"]
    assert queue["count"] > 100
    assert 0.005 < queue["p50_seconds"] < 14000 * 8 / 4e6


def test_with_no_reason_from_the_kernel_other_drops_do_not_pass_for_the_queues(lab):
    """The queue cuts up each packet and drops none. Their addresses are then used again."""
    hide_from_btf(lab, "QDISC")
    network = Network(lab, "cubic")
    start_reader(lab, network.server, "tcp")
    network.client.shell("tc qdisc add dev eth0 root tbf rate 40mbit burst 2k limit 1m")
    network.client.shell(
        "nft 'add table ip odd; add chain ip odd out { type filter hook output priority 0; };"
        f" add rule ip odd out tcp dport {PORT} numgen inc mod 3 == 2 drop'"
    )
    report = lab.diagnose_during(*sender(network.client, "tcp", SERVER, 60, 40, size=14000))
    reasons = {drop["reason"] for drop in report["drops"]}
    assert "netfilter_drop" in reasons and "qdisc_drop" not in reasons


def bridged_hosts(lab, bonded):
    client, switch, server = Host(lab), Host(lab), Host(lab)
    switch.shell("ip link add br0 type bridge; ip link set br0 up")
    for number, host, master in [(1, client, "bond" if bonded else None), (2, server, "bridge")]:
        switch.shell(
            f"ip link add port{number} type veth peer name eth0 netns {host.pid};"
            f"ip link set port{number} master br0 up"
        )
        if master:
            host.shell(
                f"ip link add top type {master}; ip link set eth0 master top; ip link set eth0 up"
            )
        host.shell(address("top" if master else "eth0", 2, number))
    return client, switch, server


def check_counted_once(lab, bonded):
    client, switch, server = bridged_hosts(lab, bonded)
    log = start_reader(lab, server, "udp")
    wait_for(lambda: run(*sender(client, "udp", SERVER, 1, 1)) or log.read_text(), "a path")
    report = lab.diagnose_during(*sender(client, "udp", SERVER, 400, 200), hosts=[switch, server])
    stages = stages_in(report, client, switch, server)
    for name in ["driver", "arrival", "socket"]:
        counted = sum(latency["count"] for (*_, stage), latency in stages.items() if stage == name)
        assert 380 <= counted <= 460, name  # neighbour discovery adds a few
    assert {interface for _, interface, stage in stages if stage == "socket"} == {"eth0"}


def test_a_packet_that_crosses_veths_and_bridges_counts_once(lab):
    check_counted_once(lab, bonded=False)


def test_sampled_counts_stand_for_every_packet(lab):
    network = Network(lab)
    start_reader(lab, network.server, "udp")
    report = lab.diagnose_during(*sender(network.client, "udp", SERVER, 150_000, 50_000))
    stages = stages_in(report, network.client)
    assert stages[network.client, "eth0", "driver"]["count"] == pytest.approx(150_000, rel=0.1)


@pytest.mark.parametrize(
    "segments",
    [
        pytest.param(1, id="no-tso", marks=pytest.mark.quick),
        pytest.param(44, id="tso", marks=GUEST_TOO),
    ],
)
def test_retransmits_agree_with_snmp(lab, segments):
    network = Network(lab, "cubic")
    start_reader(lab, network.server, "tcp")
    network.client.shell(f"ip link set eth0 gso_max_segs {segments}")
    network.router.drop("forward", f"tcp dport {PORT} meta length > 1000 numgen inc mod 20 == 7")
    command = sender(network.client, "tcp", SERVER, 100, 100, size=30000)
    before = network.client.counter("Tcp", "RetransSegs")
    report = lab.diagnose_during(
        "sh", "-c", '"$@"; sleep 1', "sh", *command, hosts=[network.router]
    )

    resent = network.client.counter("Tcp", "RetransSegs") - before
    counted = {entry["netns"]: entry["segments"] for entry in report["retransmits"]}
    print(f"SNMP {resent}, whystall {counted[network.client.netns]}")
    assert resent > 20 and counted[network.client.netns] == pytest.approx(resent, rel=0.03)
    assert network.router.netns not in counted
    reasons = {d["reason"] for d in report["drops"] if d["netns"] == network.router.netns}
    assert "netfilter_drop" in reasons


def test_500_veths_and_10000_peers_stay_within_the_caps(lab):
    host = Host(lab)
    gate = lab.new_directory("gate") / "open"
    script = f'while [ ! -e {gate} ]; do sleep 0.1; done; "$@"; rm {gate}; sleep 600'
    visitor = host.spawn(["sh", "-c", script, "sh", *TRAFFIC, "visit", 10_000])
    agent = Agent(lab, f"--pid={visitor.pid}")
    commands = lab.directory / "veths"
    commands.write_text(
        "".join(
            f"link add a{n} up type veth peer name b{n}\nlink set b{n} up\n" for n in range(250)
        )
    )
    host.run("ip", "-batch", commands)  # each veth sends neighbour discovery packets
    gate.touch()
    wait_for(lambda: not gate.exists(), "the visits")
    time.sleep(2)

    scrape = agent.scrape()
    interfaces = {labels["interface"] for labels, _ in scrape.select("net_latency_seconds_count")}
    peers = {labels["peer"] for labels, _ in scrape.select("peer_bytes_total")}
    assert "other" in interfaces and 40 < len(interfaces) <= 96
    assert any("/" in peer for peer in peers) and "other" not in peers and len(peers) <= 256
    assert scrape.total("peer_latency_seconds_count", stage="connect") == pytest.approx(
        10_000, rel=0.02
    )
    used = meter.resident_bytes(agent.process.pid) + meter.kernel_bytes(agent.process.pid)
    print(f"{len(scrape.samples)} series, {used / 2**20:.1f} MiB")
    assert len(scrape.samples) < 30_000 and used < 48 << 20
