"""A simulated fleet, written into a real Prometheus. It has the series that `cluster` reads.

Nodes have 8 ranks and sit 32 to a leaf under 16 spines, and jobs have 64 nodes. One spine port
counts errors and loses probes, another only counts errors, and one rank is starved.
"""

import functools
import random
import struct
import time
import urllib.request

from lab.metric_stores import VictoriaMetrics
from lab.prometheus import Prometheus
from lab.scraping import fetch

PER_LEAF, SPINES, PER_JOB, RANKS, PEERS, FLOWS = 32, 16, 64, 8, 4, 8
SCRAPE_SECONDS = 15
STALE = struct.pack("<Q", 0x7FF0000000000002)  # the value that marks a series' end
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
REASONS = {
    "endpoint": "slow_device noisy_neighbour slow_filesystem unresponsive slow_metadata"
    " slow_server",
    "ingest": "cpu_quota cpu_contention cpu_bound io_limit memory_pressure worker_startup"
    " host_network",
    "network": "loss queueing distance rdma",
    "unattributed": "unknown",
}
PARTS = ["input", "checkpoint", "overhead", "other_ranks", "compute", "unexplained"]
ERROR_KINDS = ["symbol", "crc", "fec_uncorrectable", "receive", "transmit"]


def varint(number):
    low, rest = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + varint(rest) if rest else bytes([low])


def field(number, payload):
    return bytes([number << 3 | 2]) + varint(len(payload)) + payload


@functools.lru_cache(maxsize=1 << 16)
def label(name, value):
    return field(1, field(1, name.encode()) + field(2, str(value).encode()))


def encode_samples(samples):
    """Pairs of whole Unix seconds and a value, which may be STALE."""
    return b"".join(
        field(2, b"\x09" + (v if v is STALE else struct.pack("<d", v)) + timestamp(t))
        for t, v in samples
    )


@functools.cache
def timestamp(seconds):
    return b"\x10" + varint(1000 * seconds)


class Writer:
    """Prometheus's remote write, from `minutes` ago until `ahead` minutes from now."""

    def __init__(self, store, minutes, ahead):
        self.store, self.batch, self.series = store, bytearray(), 0
        now = int(time.time())
        self.times = range(now - 60 * minutes, now + 60 * ahead, SCRAPE_SECONDS)
        self.samples = functools.cache(self._samples)

    def _samples(self, start, rate):
        return encode_samples((t, start + rate * (t - self.times[0])) for t in self.times)

    def add(self, metric, start=0, rate=0, **labels):
        self.add_encoded(metric, self.samples(start, rate), **labels)

    def add_encoded(self, metric, samples, **labels):
        is_whole = metric.startswith(("nvswitch", "process")) or ":" in metric
        labels["__name__"] = metric if is_whole else "whystall_" + metric
        self.batch += field(1, b"".join(label(*pair) for pair in sorted(labels.items())) + samples)
        self.series += 1
        if len(self.batch) > 4 << 20:
            self._send()

    def _send(self):
        body, self.batch = bytes(self.batch), bytearray()
        if body:  # Snappy, as one literal
            packed = varint(len(body)) + struct.pack("<BI", 63 << 2, len(body) - 1) + body
            request = urllib.request.Request(self.store.url + "/api/v1/write", packed, HEADERS)
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, None, 120)

    def flush(self):
        """What has been added can then be queried."""
        self._send()
        if isinstance(self.store, VictoriaMetrics):
            fetch(self.store.url + "/internal/force_flush", 60)


def writable_prometheus(lab, *flags, **options):
    return Prometheus(lab, flags=["--web.enable-remote-write-receiver", *flags], **options)


def node_address(node):
    return f"10.100.{node // PER_LEAF}.{node % PER_LEAF + 2}"


class Fleet:
    def __init__(self, writer, nodes, seed):
        self.add, self.nodes, self.random = writer.add, nodes, random.Random(seed)
        leaves = nodes // PER_LEAF
        self.bad, self.decoy = zip(
            self.random.sample(range(SPINES), 2), self.random.sample(range(leaves), 2)
        )
        self.starved = self.random.randrange(nodes), self.random.randrange(RANKS)
        ring = self.random.sample(range(nodes), nodes)
        for place, node in enumerate(ring):
            self.add_node(node, [ring[(place + step) % nodes] for step in [-2, -1, 1, 2]])
        for leaf in range(leaves):
            self.add_leaf(leaf)
        for switch in [*(f"leaf{n}" for n in range(leaves)), *(f"spine{n}" for n in range(SPINES))]:
            self.add("switch_up", 1, instance="gnmi:10471", job="whystall", switch=switch)
        writer.flush()

    def check(self, report):
        critical = {f["kind"]: f for f in report["findings"] if f["severity"] == "critical"}
        assert len(critical) == 2 == sum(f["severity"] == "critical" for f in report["findings"])
        assert critical["bad_port"]["subject"] == "spine{} swp{}".format(*self.bad)
        assert critical["bad_port"]["jobs"] == [f"slurm/{self.bad[1] * PER_LEAF // PER_JOB}"]
        assert "on the way out" in str(critical["bad_port"]["evidence"])
        straggler = report["jobs"][0]["straggler"]
        assert (straggler["node"], straggler["rank"]) == (
            f"gpu{self.starved[0]}",
            self.rank(*self.starved),
        )
        assert (report["nodes"], report["missing"], len(report["findings"])) == (self.nodes, [], 3)

    @staticmethod
    def rank(node, local):
        return node % PER_JOB * RANKS + local

    def add_node(self, node, peers):
        add = functools.partial(self.add, instance=f"gpu{node}:10470", job="whystall")
        add("build_info", 1)
        add("node_info", 1, hostname=f"gpu{node}")
        add("interface_info", 1, interface="eth0", address=node_address(node))
        add("snapshot_age_seconds", 0.5)
        for collector in ["sched", "rdma"]:
            add("collector_up", 1, collector=collector)
        self.add_job(node, functools.partial(add, workload=f"slurm/{node // PER_JOB}"))
        if node // PER_LEAF == self.bad[1]:
            nic = {"device": "mlx5_0", "port": 1}
            add("rdma_finding", 1, **nic, kind="rdma_loss", severity="critical")
            add("rdma_bandwidth_drop_ratio", 0.6, **nic, kind="rdma_loss")
            add("rdma_events_total", rate=900, **nic, counter="roce_adp_retrans")
        lost = [
            self.add_paths(node, p, functools.partial(add, peer=node_address(p))) for p in peers
        ]
        add("mesh_all_lost_probes_total", rate=sum(lost))

    def add_job(self, node, add):
        stalls = [0.5 if (node, local) == self.starved else 0.01 for local in range(RANKS)]
        add("trainer_seconds_total", rate=RANKS)
        add("checkpoint_seconds_total")
        add("workload_info", 1, name="pretrain", owner="gus")
        add("lockstep_gpus", RANKS)
        add(
            "billed_gpu_seconds_total",
            rate=RANKS * max(stalls),
            reason="slow_device",
            gpus="measured",
        )
        if node % 2:  # the others run an agent that is too old to have it
            for part in PARTS:
                rate = {"input": max(stalls), "compute": 1 - max(stalls)}.get(part, 0)
                add("job_seconds_total", rate=rate, part=part)
        add("workload_gpu_seconds_total", rate=RANKS)
        add("gpu_lost_seconds_total", rate=RANKS * max(stalls))
        add("source_stall_seconds_total", rate=sum(stalls), source="nvme0n1")
        for local, stall in enumerate(stalls):
            add("rank_stall_seconds_total", rate=stall, rank=self.rank(node, local))
        for hop, reasons in REASONS.items():
            for reason in reasons.split():
                rate = sum(stalls) if reason == "slow_device" else 0
                add("stall_seconds_total", rate=rate, hop=hop, reason=reason)

    def add_paths(self, node, peer, add):
        near, far = node // PER_LEAF, peer // PER_LEAF
        add("mesh_peer_up", 1, method="echo")
        add("mesh_round_trip_seconds_total", rate=0.001)
        spines = [None if near == far else self.random.randrange(SPINES) for _ in range(FLOWS)]
        all_lost = 0
        for spine in set(spines):
            path = f"10.100.{near}.1" + (
                "" if spine is None else f" 10.{spine}.{near}.1 10.{spine}.{far}.2"
            )
            rate = 50 / PEERS / FLOWS * spines.count(spine)
            add("mesh_probes_total", rate=rate, path=path)
            lost = 0.02 * rate if (spine, near) == self.bad else 0
            add("mesh_lost_probes_total", rate=lost, path=path, direction="outbound")
            add("mesh_lost_probes_total", path=path, direction="return")
            all_lost += lost
        return all_lost

    def add_leaf(self, leaf):
        self.add(
            "switch_address_info",
            1,
            switch=f"leaf{leaf}",
            interface="vlan1",
            address=f"10.100.{leaf}.1",
        )
        for node in range(leaf * PER_LEAF, (leaf + 1) * PER_LEAF):
            self.add_port((f"leaf{leaf}", f"swp{node % PER_LEAF}"), (f"gpu{node}", "eth0"))
        for spine in range(SPINES):
            lower, upper = (f"leaf{leaf}", f"swp{PER_LEAF + spine}"), (
                f"spine{spine}",
                f"swp{leaf}",
            )
            errors = {self.bad: 40, self.decoy: 400}.get((spine, leaf), 0)
            self.add_port(lower, upper, f"10.{spine}.{leaf}.2")
            self.add_port(upper, lower, f"10.{spine}.{leaf}.1", errors)

    def add_port(self, port, far, address=None, errors=0):
        add = functools.partial(
            self.add, instance="gnmi:10471", job="whystall", switch=port[0], interface=port[1]
        )
        add("switch_port_up", 1)
        add("switch_line_bytes_per_second", 50e9)
        add("switch_neighbor_info", 1, neighbor=far[0], neighbor_port=far[1])
        for direction in ["transmit", "receive"]:
            add("switch_bytes_total", rate=1e9 * self.random.randint(15, 25), direction=direction)
        for kind in ERROR_KINDS:
            add("switch_errors_total", 1000, errors if kind == "symbol" else 0, kind=kind)
        if address:
            add("switch_address_info", 1, address=address)
