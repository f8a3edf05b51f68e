"""RDMA counters, from a sysfs of mlx5's or EFA's shape. Soft-RoCE is in guest/test_roce.py."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import time

import pytest

from lab.agent import NO_COLLECTORS, Agent
from lab.rdma import IDLE_AFTER_START, Cards, CountingCards
from lab.system import WHYSTALL, run, wait_for

NAMES = [f"mlx5_{number}" for number in range(4)]


@pytest.fixture
def cards(lab):
    return Cards(lab, *NAMES)


def start_traffic(cards):
    for name in NAMES:
        cards.set_rates(name, 20e9, rp_cnp_handled=500, rx_write_requests=1e5)


@pytest.mark.parametrize("phase", [0.05, 0.85])
def test_a_drop_with_retransmits_is_a_finding_within_a_second(lab, cards, phase):
    start_traffic(cards)
    agent = Agent(lab, cards.flag)
    time.sleep(1.5)
    assert not agent.scrape().select("rdma_finding")
    assert agent.scrape().select("bursts_total", device="mlx5_2", signal="rdma_loss")[0][1] == 0
    time.sleep((phase - agent.scrape().total("snapshot_age_seconds")) % 1)

    began = time.monotonic()
    cards.set_rates("mlx5_2", 8e9, roce_adp_retrans=4000)
    scrape = agent.wait_for(lambda s: s.select("rdma_bandwidth_drop_ratio"), "the finding")
    took = time.monotonic() - began
    print(f"found after {took:.2f} s")
    assert took < 1
    assert scrape.select("rdma_finding", kind="rdma_loss") == [
        ({"device": "mlx5_2", "port": "1", "kind": "rdma_loss", "severity": "critical"}, 1)
    ]
    drop = scrape.total("rdma_bandwidth_drop_ratio", kind="rdma_loss")
    assert drop == pytest.approx(0.6, abs=0.15)
    dips = {"device": "mlx5_2", "signal": "rdma_transmit_bytes", "kind": "dip"}
    cards.set_rates("mlx5_2", 20e9, roce_adp_retrans=0)
    agent.wait_for(lambda s: s.total("burst_longest_seconds", **dips) > 0.1, "the dip")


# The rates of the counter in health and in trouble, and the finding.
ROUTINE_SIGNS = {
    "infiniband": ("port_xmit_wait", 4e7, 2.4e8, "rdma_congestion"),
    "efa": ("retrans_timeout_events", 2, 300, "rdma_loss"),
}


@pytest.mark.parametrize("kind, number", [("infiniband", 8), ("efa", 32)])
def test_a_drop_with_waits_or_time_outs_is_a_finding_within_a_second(lab, kind, number):
    counter, usual, troubled, finding = ROUTINE_SIGNS[kind]
    names = [f"card{each}" for each in range(number)]
    cards = CountingCards(lab, *names, kind=kind)
    for name in names:
        cards.set_rates(name, 10e9, **{counter: usual})
    agent = Agent(lab, *NO_COLLECTORS, cards.flag, variables=cards.variables)
    time.sleep(2.5)
    assert not agent.scrape().select("rdma_finding")

    began = time.monotonic()
    cards.set_rates("card2", 6e9, **{counter: troubled})
    scrape = agent.wait_for(lambda s: s.select("rdma_finding"), "the finding")
    took = time.monotonic() - began
    print(f"found after {took:.2f} s")
    assert took < 1
    assert scrape.select("rdma_finding") == [
        ({"device": "card2", "port": "1", "kind": finding, "severity": "critical"}, 1)
    ]
    assert scrape.total("rdma_bandwidth_drop_ratio") == pytest.approx(0.4, abs=0.12)

    # Only that port is read faster.
    commands = cards.count_for(1)
    assert commands.by_device.pop("card2") > 1.5 * max(commands.by_device.values())
    assert commands.worst_second <= 2000


@pytest.mark.parametrize("kind, number", [("infiniband", 8), ("roce", 8), ("efa", 32)])
def test_an_idle_node_keeps_to_its_budget_of_commands(lab, kind, number):
    names = [f"card{each}" for each in range(number)]
    cards = CountingCards(lab, *names, kind=kind)
    for name in names:
        cards.set_rates(name, 2000)  # the subnet manager's and ARP's packets
    agent = Agent(lab, *NO_COLLECTORS, cards.flag, variables=cards.variables)
    time.sleep(IDLE_AFTER_START)
    commands = cards.count_for(6)
    print(f"{commands.mean:.0f} commands a second, and {commands.worst_second} in the worst")
    assert commands.worst_second <= 100
    assert set(names) <= set(commands.by_device)
    assert kind == "efa" or any(name.startswith("net-") for name in commands.by_device)
    assert len(agent.scrape().select("rdma_bytes_total", direction="transmit")) == number


def test_a_restricted_function_is_given_up_and_that_is_said_once(lab):
    cards = CountingCards(lab, "mlx5_0", "mlx5_1", kind="infiniband")
    cards.restrict("mlx5_0")
    command = [WHYSTALL, "diagnose", "--json", "--duration=8", *NO_COLLECTORS[1:], cards.flag]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    output, log = lab.spawn(command, variables=cards.variables, **pipes).communicate()
    failures = [command.time for command in cards.commands() if command.failed]
    assert 0 < len(failures) <= 18 and failures[-1] - failures[0] < 4
    assert {command.device for command in cards.commands()} == {"mlx5_0", "mlx5_1", "net-mlx5_1"}
    assert log.count("keep failing") == log.count("counters of mlx5_0 keep failing") == 1
    spots = [spot["why"] for spot in json.loads(output)["blind_spots"] if "mlx5" in spot["why"]]
    assert spots == ["counters that kept failing are no longer read on mlx5_0"]


def test_long_pauses_are_found_through_ethtool(lab):
    cards = CountingCards(lab, "mlx5_0")
    cards.set_rates("mlx5_0", 10e9, rx_prio3_pause=900, rx_prio3_pause_duration=3e5)
    command = [WHYSTALL, "diagnose", "--json", "--duration=3.5", *NO_COLLECTORS[1:], cards.flag]
    diagnosis = lab.spawn(command, variables=cards.variables, stdout=subprocess.PIPE)
    (finding,) = json.load(diagnosis.stdout)["findings"]
    paused = int(re.search(r"paused (\d+)% of the time", finding["text"])[1])
    assert (finding["kind"], paused) == ("rdma_congestion", pytest.approx(30, abs=3))


@pytest.mark.quick
def test_diagnose_tells_the_troubles_apart_with_no_job(lab, cards):
    start_traffic(cards)
    cards.set_rates("mlx5_3", rp_cnp_handled=0)
    command = [WHYSTALL, "diagnose", "--json", "--check", "--duration=4", cards.flag]
    diagnosis = lab.spawn(command, stdout=subprocess.PIPE)
    time.sleep(1.5)
    cards.set_rates("mlx5_0", 8e9, roce_adp_retrans=4000)
    cards.set_rates("mlx5_1", symbol_error=300, packet_seq_err=300)
    cards.set_rates("mlx5_2", out_of_buffer=5000)
    cards.set_rates("mlx5_3", 12e9, rp_cnp_handled=2e5, np_ecn_marked_roce_packets=9e5)
    findings = json.load(diagnosis.stdout)["findings"]
    assert diagnosis.wait() == 4
    texts = {(found["subject"], found["kind"]): found["text"] for found in findings}
    print(*texts.values(), sep="\n")
    assert set(texts) - {("mlx5_0", "rdma_imbalance")} == {
        ("mlx5_0", "rdma_loss"),
        ("mlx5_1", "rdma_link"),
        ("mlx5_2", "rdma_slow_receiver"),
        ("mlx5_3", "rdma_congestion"),
    }
    assert "bandwidth on mlx5_0 fell " in texts["mlx5_0", "rdma_loss"]
    assert "% while roce_adp_retrans rose" in texts["mlx5_0", "rdma_loss"]


def test_a_bad_value_is_absent_and_the_rest_go_on(lab, cards):
    cards.file("mlx5_0", "port_xmit_data").write_text("N/A (no PMA)\n")
    cards.file("mlx5_0", "port_rcv_data").write_text("1000\n")
    cards.file("mlx5_0", "symbol_error").write_text("65535\n")
    cards.file("mlx5_1", "duplicate_request").write_text(f"{2**32 - 10}\n")
    cards.file("mlx5_1", "packet_seq_err").write_text("3000000000\n")
    agent = Agent(lab, cards.flag)

    def events(scrape, device, counter):
        return [n for _, n in scrape.select("rdma_events_total", device=device, counter=counter)]

    scrape = agent.wait_for(lambda s: s.select("rdma_bytes_total"), "the ports")
    assert scrape.select("rdma_bytes_total", device="mlx5_0") == [
        ({"device": "mlx5_0", "port": "1", "direction": "receive"}, 4000)
    ]
    assert not events(scrape, "mlx5_0", "symbol_error") + events(scrape, "mlx5_0", "lifespan")
    assert scrape.total("rdma_counter_saturated", device="mlx5_0", counter="symbol_error") == 1

    cards.file("mlx5_1", "duplicate_request").write_text("5\n")
    cards.file("mlx5_1", "packet_seq_err").write_text("0\n")
    cards.file("mlx5_1", "out_of_buffer").unlink()
    shutil.rmtree(cards.port("mlx5_2").parents[1])
    cards.add("mlx5_9")
    scrape = agent.wait_for(
        lambda s: s.select("rdma_bytes_total", device="mlx5_9")
        and not events(s, "mlx5_1", "out_of_buffer")
        and events(s, "mlx5_1", "duplicate_request") != [2**32 - 10],
        "the changes",
    )
    assert events(scrape, "mlx5_1", "duplicate_request") == [2**32 + 5]
    assert events(scrape, "mlx5_1", "packet_seq_err") == [3e9]
    assert not re.search('whystall_rdma_.*"mlx5_2"', scrape.text) and not scrape.select(
        "rdma_finding"
    )


def test_a_device_that_hangs_is_named_and_the_others_go_on(cards):
    start_traffic(cards)
    (cards.port("mlx5_1") / "state").unlink()
    os.mkfifo(cards.port("mlx5_1") / "state")
    report = json.loads(run(WHYSTALL, "diagnose", "--json", "--duration=1.2", cards.flag))
    active = [port["device"] for port in report["rdma_ports"] if port["state"] == "ACTIVE"]
    assert active == ["mlx5_0", "mlx5_2", "mlx5_3"]
    assert any("of mlx5_1 has not returned" in spot["why"] for spot in report["blind_spots"])


def test_an_excluded_device_is_never_opened(cards):
    libc, in_open = ctypes.CDLL(None), 0x20
    watchers = {}
    for name in NAMES:
        watchers[name] = libc.inotify_init1(os.O_NONBLOCK)
        for folder, _, _ in os.walk(cards.port(name).parents[1]):
            assert libc.inotify_add_watch(watchers[name], folder.encode(), in_open) > 0

    def was_opened(name):
        with open(watchers[name], "rb", buffering=0) as events:
            return bool(events.read(4096))

    # The walk above opened the folders too.
    for watcher in watchers.values():
        os.read(watcher, 1 << 16)
    flags = [cards.flag, "--rdma.exclude=mlx5_1", "--rdma.exclude=*_3"]
    report = json.loads(run(WHYSTALL, "diagnose", "--json", "--duration=1.2", *flags))
    assert [port["device"] for port in report["rdma_ports"]] == ["mlx5_0", "mlx5_2"]
    assert list(filter(was_opened, NAMES)) == ["mlx5_0", "mlx5_2"]


def test_ethtool_counters_are_read_by_name_as_their_list_changes(lab, cards):
    run("ip", "link", "add", "roce0", "numrxqueues", "4", "type", "veth", "peer", "name", "roce1")
    lab.cleanup.callback(run, "ip", "link", "del", "roce0")
    run("ethtool", "-L", "roce0", "rx", "1")
    (cards.port("mlx5_0") / "gid_attrs/ndevs").mkdir(parents=True)
    (cards.port("mlx5_0") / "gid_attrs/ndevs/1").write_text("roce0\n")
    config = "rdma:\n  ethtool_counters: [peer_ifindex, 'rx_queue_*_drops']\n"
    agent = Agent(lab, cards.flag, config=config)

    def counters():
        found = agent.scrape().select("rdma_events_total", device="mlx5_0")
        return {labels["counter"]: value for labels, value in found}

    peer = json.loads(run("ip", "--json", "link", "show", "roce1"))[0]["ifindex"]
    assert wait_for(lambda: counters().get("peer_ifindex"), "ethtool's counters") == peer
    assert "rx_queue_0_drops" in counters() and "rx_queue_0_xdp_bytes" not in counters()
    run("ethtool", "-L", "roce0", "rx", "4")
    wait_for(lambda: "rx_queue_3_drops" in counters(), "the new queues")
    assert counters()["peer_ifindex"] == peer
