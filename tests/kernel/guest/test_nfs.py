"""Real NFS, with delay on the wire or in the server's disk."""

import concurrent.futures
import os
import pathlib
import signal
import time

import pytest

from lab.agent import Agent
from lab.lab import Lab
from lab.nfs import PEER, Nfs
from lab.outcome import network_share
from lab.system import run

# Each collector takes a second to load on an emulated CPU.
NOT_NEEDED = [f"--no-collector.{name}" for name in ["block", "cuda", "discovery", "fuse"]]


@pytest.fixture(scope="module")
def site():
    """One server for all, and an agent that was there before NFS was."""
    with Lab(seconds=4) as lab:
        agent = Agent(lab)
        before = agent.scrape().total("collector_up", collector="nfs")
        run("modprobe", "-a", "nfsd", "nfsv3", "nfsv4")
        nfs = Nfs(lab)
        nfs.v3, nfs.v4 = nfs.mount("3"), nfs.mount("4.1", ",nconnect=2")
        yield nfs, agent, before


@pytest.fixture
def nfs(site):
    yield site[0]
    site[0].slow_down()


def expect(lab, job, verdict, **details):
    outcome = lab.expect(job, verdict, flags=NOT_NEEDED, hop_share=0, **details)
    print(outcome.found, f"{outcome.measured:.2f} for {outcome.truth:.2f}", outcome.job["hops"])


def require_network_share(outcome, least, most, field="hops"):
    share = network_share(outcome.job[field])
    outcome.require(least <= share <= most, f"the network has {share:.2f} of {field}")


def mostly_the_server(outcome):
    require_network_share(outcome, 0, 1 / 3)


def mostly_the_network(outcome):
    require_network_share(outcome, 2 / 3, 1)


def a_quarter_the_network(outcome):
    require_network_share(outcome, 0.1, 0.4)


def saves_wait_for_the_server(outcome):
    require_network_share(outcome, 0, 1 / 3, "checkpoint_hops")


def saves_wait_for_the_network(outcome):
    require_network_share(outcome, 2 / 3, 1, "checkpoint_hops")


def reading_job(lab, mount):
    return lab.job(data=mount / "data", workers=1, sample_kib=4)


def test_calls_are_timed_from_when_the_module_appears_and_a_dead_server_blocks_nothing(
    lab, site, nfs
):
    _, agent, was_up = site
    assert was_up == 0
    agent.wait_for(lambda s: s.total("collector_up", collector="nfs") == 1, "the NFS collector")
    nfs.slow_down(network_ms=40)
    for mount in [nfs.v3, nfs.v4]:
        run("dd", f"if={mount}/data", "of=/dev/null", "bs=4k", "count=20", "iflag=direct")
    for mount in [nfs.v3, nfs.v4]:
        reads = {"mountpoint": str(mount), "server": PEER, "op": "READ"}
        scrape = agent.wait_for(
            lambda s: s.total("nfs_latency_seconds_count", stage="total", **reads) == 20,
            "the reads",
        )
        backlog, round_trip, total = (
            scrape.total("nfs_latency_seconds_sum", stage=stage, **reads) / 20
            for stage in ["backlog", "round_trip", "total"]
        )
        assert backlog < 0.02 and 0.04 <= round_trip < 0.07 and total >= round_trip

    job = reading_job(lab, nfs.v3)
    nfs.router.shell("ip link set to_server down")
    try:
        expect(lab, job, "endpoint_saturation/unresponsive", subject=nfs.v3)
        assert agent.scrape().total("snapshot_age_seconds") < 5
        agent.process.send_signal(signal.SIGTERM)
        assert agent.process.wait(20) == 0
    finally:
        nfs.router.shell("ip link set to_server up")
        os.statvfs(nfs.v3)  # until the client has found its server again


def test_a_slow_disk_is_the_server_and_a_slow_wire_the_network(lab, nfs):
    job = reading_job(lab, nfs.v3)
    nfs.slow_down(disk_ms=20)
    expect(lab, job, "endpoint_saturation/slow_server", subject=PEER, check=mostly_the_server)

    # A delay that starts under an open connection may be a queue or a longer route.
    nfs.slow_down(network_ms=20)
    expect(
        lab,
        job,
        "network_congestion/distance",
        also_right=["network_congestion/queueing"],
        subject=PEER,
        check=mostly_the_network,
    )


def test_both_at_once_are_split(lab, nfs):
    job = reading_job(lab, nfs.v4)
    nfs.slow_down(network_ms=20, disk_ms=60)
    expect(lab, job, "endpoint_saturation/slow_server", check=a_quarter_the_network)


def test_small_files_are_a_metadata_problem(lab, nfs):
    mount = nfs.mount_from_afar(network_ms=30)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:  # so that their data is cached
        list(pool.map(pathlib.Path.read_bytes, (mount / "files").iterdir()))
    job = lab.job(data=mount / "files", access="files", workers=1, sample_kib=4)
    expect(lab, job, "metadata_overload/slow_metadata", subject=mount, check=mostly_the_network)


def test_so_is_a_huge_directory(lab, nfs):
    huge = nfs.export / "huge"
    huge.mkdir()
    for number in range(1500):
        os.link(nfs.export / "data", huge / f"{number:0200}")
    mount = nfs.mount_from_afar(network_ms=40, options=",nordirplus,rsize=32768")
    job = lab.job(data=mount / "huge", access="list", workers=0, batch=1, step_ms=200)
    expect(lab, job, "metadata_overload/slow_metadata", subject=mount, check=mostly_the_network)


def test_a_checkpoint_is_split_by_hop(lab, nfs):
    job = lab.job(
        checkpoint=nfs.v3 / "checkpoint", checkpoint_kib=128, workers=0, sample_kib=4, step_ms=20
    )
    for delays, check in [
        ({"disk_ms": 200}, saves_wait_for_the_server),
        ({"network_ms": 100}, saves_wait_for_the_network),
    ]:
        nfs.slow_down(**delays)
        time.sleep(1)
        expect(lab, job, "checkpoint/slow_write", subject=nfs.v3, check=check)
