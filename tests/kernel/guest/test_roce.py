"""Real RDMA, over Soft-RoCE. It works only in the guest's first network namespace."""

import json
import pathlib

import pytest

from lab.network import by_count
from lab.system import WHYSTALL, run, wait_for

FIRST = ["nsenter", "--target=1", "--net"]
NOT_NEEDED = [f"--no-collector.{name}" for name in ["block", "cuda", "discovery", "fuse"]]
ONLY_RDMA = [*NOT_NEEDED, "--no-collector.net", "--no-collector.nfs"]
SETUP = """
ip link set lo up
ip link add veth0 address 02:00:00:00:00:01 type veth peer name veth1 address 02:00:00:00:00:02
for i in 0 1; do
  echo 1 > /proc/sys/net/ipv4/conf/veth$i/accept_local
  ip addr add 192.0.2.$((i + 1))/24 dev veth$i
  ip link set veth$i up
  ip neigh add 192.0.2.$((2 - i)) lladdr 02:00:00:00:00:0$((2 - i)) dev veth$i
  rdma link add rxe$i type rxe netdev veth$i
  ip route add 192.0.2.$((2 - i)) dev veth$i src 192.0.2.$((i + 1)) table 100
done
# Both addresses are local, and yet what is sent to either must cross the wire.
ip rule add pref 1 iif lo lookup 100
ip rule add pref 2 lookup local
ip rule del pref 0
"""
ROCE = "udp dport 4791"
# Losing the last packet of a write, or the first one sent again, would stop all for seconds.
MIDDLE_PACKETS = f"{ROCE} @th,64,8 7 numgen inc mod 300 == 0"


@pytest.fixture(scope="module", autouse=True)
def wire():
    run("modprobe", "-a", "crc32_generic", "rdma_rxe", "ib_uverbs")
    run(*FIRST, "sh", "-ec", SETUP)
    yield
    run(*FIRST, "sh", "-ec", "rdma link del rxe0; rdma link del rxe1; ip link del veth0")


def drop(lab, which):
    rules = f"""
        add table ip roce
        add chain ip roce in {{ type filter hook prerouting priority 0; }}
        add rule ip roce in {which} drop"""
    run(*FIRST, "nft", rules)
    lab.first_cleanup.callback(run, *FIRST, "nft", "delete table ip roce")


@pytest.mark.parametrize("percent", [0, 2])
def test_loss_under_ib_write_bw(lab, percent):
    if percent:
        drop(lab, f"iifname veth1 {ROCE} {by_count(percent)}")
    writes = [*FIRST, "ib_write_bw", "-x1", "--size=16384", "--iters=200", "--tx-depth=16", "-F"]
    lab.spawn([*writes, "--ib-dev=rxe1"])
    wait_for(lambda: run(*FIRST, "ss", "-Hltn", "sport = 18515"), "ib_write_bw to listen")
    client = " ".join([*writes, "--ib-dev=rxe0", "127.0.0.1", "&& sleep 1"])
    report = json.loads(run(WHYSTALL, "diagnose", "--json", *ONLY_RDMA, "--", "sh", "-c", client))
    print(*(finding["text"] for finding in report["findings"]), sep="\n")

    sender = report["rdma_ports"][0]
    assert (sender["device"], sender["interface"], sender["bytes_sent"]) == ("rxe0", "veth0", None)
    assert sender["events"]["sent_pkts"] >= 3200
    found = [(finding["kind"], finding["subject"]) for finding in report["findings"]]
    assert found == ([("rdma_loss", "rxe0"), ("rdma_loss", "rxe1")] if percent else [])


def names_a_port(outcome):
    subject = outcome.job["verdict"]["subject"]
    outcome.require(subject in ["rxe0", "rxe1"], f"the subject is {subject}")


def test_a_job_on_nfs_over_a_lossy_fabric_gets_the_rdma_verdict(lab):
    # With no round trip to wait for, a loss costs only CPU time, and the CPU is rightly blamed.
    run(*FIRST, *"tc qdisc add dev veth0 root netem delay 20ms".split())
    lab.cleanup.callback(run, *FIRST, *"tc qdisc del dev veth0 root".split())
    run("modprobe", "-a", "nfsd", "nfsv4", "rpcrdma")
    mount = lab.new_directory("nfs")
    run(*FIRST, "mount", "-t", "nfsd", "nfsd", "/proc/fs/nfsd")
    lab.cleanup.callback(run, "umount", "/proc/fs/nfsd")
    export = f"192.0.2.0/24:{lab.dataset}"
    run(*FIRST, "exportfs", "-i", "-o", "ro,insecure,no_root_squash,fsid=0", export)
    lab.cleanup.callback(run, *FIRST, "exportfs", "-u", export)
    lab.spawn([*FIRST, "rpc.mountd", "--foreground", "-N3"])
    run(*FIRST, "rpc.nfsd", "--rdma=20049", "-N3", 2)
    lab.cleanup.callback(run, *FIRST, "rpc.nfsd", 0)
    pathlib.Path("/proc/fs/nfsd/v4_end_grace").write_text("Y")
    run(
        *FIRST,
        "mount",
        "-t",
        "nfs",
        "-o",
        "ro,vers=4.1,proto=rdma,port=20049",
        "192.0.2.2:/",
        mount,
    )
    lab.cleanup.callback(run, "umount", mount)

    job = lab.job(data=mount / "data", workers=1, batch=1, sample_kib=1024)
    # The control: the delay stalls the job by itself, and for that no port is to blame.
    control = lab.expect(
        job, "endpoint_saturation/slow_filesystem", subject=mount, hop_share=0.5, flags=NOT_NEEDED
    )
    drop(lab, MIDDLE_PACKETS)
    lossy = lab.expect(
        job, "network_congestion/rdma", seconds=6, flags=NOT_NEEDED, check=names_a_port
    )
    print(
        f"stalled {control.truth:.2f} with no loss, and {lossy.truth:.2f} with it:",
        lossy.job["hops"],
    )
    assert lossy.truth > control.truth
