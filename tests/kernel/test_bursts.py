"""Events of a few milliseconds, in an ordinary scrape."""

import json
import time

import pytest

from lab.agent import Agent
from lab.jobs import WORKLOAD
from lab.network import SERVER, Network

pytestmark = pytest.mark.alone

SENDER = ["/usr/bin/python3", "-IS", WORKLOAD / "bursts.py", SERVER]


@pytest.fixture
def network(lab):
    made = Network(lab)
    made.server.drop("input", "udp dport 9")
    return made


def test_a_5_ms_burst_shows_in_the_next_scrape_and_steady_traffic_in_none(lab, network):
    agent = Agent(lab)
    sending = {"device": "eth0", "netns": network.client.netns, "signal": "transmit_bytes"}
    network.client.run(*SENDER, "steady", 3)
    time.sleep(1.5)
    assert not agent.scrape().select("bursts_total", **sending)

    time.sleep(5)  # until the steady traffic is forgotten
    sent = json.loads(network.client.run(*SENDER, "burst", 5))
    time.sleep(1.5)
    scrape = agent.scrape()
    receiving = {"device": "eth0", "netns": network.server.netns, "signal": "receive_bytes"}
    for series in [sending, receiving]:
        length = scrape.total("burst_longest_seconds", **series)
        peak = scrape.total("burst_peak_per_second", **series)
        print(f"sent for {sent['seconds']:.4f} s, found {length:.4f} s at up to {peak:.3g} B/s")
        assert scrape.total("bursts_total", kind="burst", **series) == 1
        assert length == pytest.approx(sent["seconds"], abs=0.002)
        assert 0.7 < peak / (sent["bytes"] / sent["seconds"]) < 3
        assert sent["bytes"] / 1.5 < 0.01 * peak  # its average, over those 1.5 s alone
    assert scrape.total("bursts_total", signal="drops", netns=network.server.netns) == 1
    assert not scrape.select("bursts_total", signal="drops", netns=network.client.netns)


def watch_a_short_outage(lab, network):
    network.fill("--bitrate=0", "--parallel=8", "--window=128k")
    agent = Agent(lab)
    time.sleep(1)
    network.router.shell("ip link set to_server down; sleep 0.05; ip link set to_server up")
    return agent


def test_a_short_outage_is_a_burst_of_retransmits(lab, network):
    network.client.shell("ip link set eth0 gso_max_segs 1")
    network.router.narrow("to_server", "1500mbit", latency="20ms")
    agent = watch_a_short_outage(lab, network)
    client = {"device": "eth0", "netns": network.client.netns}
    agent.wait_for(lambda s: s.select("bursts_total", signal="retransmits", **client), "the burst")


def test_a_short_outage_of_steady_traffic_is_a_dip(lab, network):
    # Only a steady gigabit can dip. With whole 64 KiB segments the link sets the pace, not the CPU.
    network.router.narrow("to_server", "2gbit", latency="20ms", burst="96k")
    agent = watch_a_short_outage(lab, network)
    # Nothing reaches the server during the outage. Busy CPUs cause dips too, but shorter ones.
    dip = {"netns": network.server.netns, "signal": "receive_bytes", "kind": "dip"}
    scrape = agent.wait_for(lambda s: s.total("burst_longest_seconds", **dip) >= 0.05, "the dip")
    assert scrape.select("burst_peak_per_second", **dip)
    assert scrape.total("burst_peak_per_second", **dip) == 0


def test_a_disk_that_hesitates_once_shows_a_spike(lab):
    disk = lab.disk()
    agent = Agent(lab)
    reads = ["fio", "--name=reads", f"--filename={disk.data}", "--rw=randread", "--direct=1"]
    lab.spawn([*reads, "--readonly", "--time_based", "--runtime=60", "--thinktime=1000"])
    series = {"device": disk.name, "signal": "read_latency"}
    agent.wait_for(lambda s: s.total("block_requests_total", device=disk.name) > 300, "reads")
    disk.slow_down(read_ms=150)
    time.sleep(0.1)
    disk.slow_down(read_ms=0)
    scrape = agent.wait_for(
        lambda s: s.total("burst_peak_latency_seconds", **series) >= 0.15, "the spike"
    )
    assert 0.15 <= scrape.total("burst_longest_seconds", **series) < 0.6
