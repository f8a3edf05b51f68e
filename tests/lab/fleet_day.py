"""A simulated day of jobs, written into a real store, with the GPU time that each must be billed.

Groups of nodes run one job after another. Beside them are an array of very short tasks, agents that
restart, and two unrelated jobs that have the same process ID. One of those gets a new label.
"""

import collections
import dataclasses
import functools
import itertools
import random
import time

import yaml

from lab.fleet import RANKS, STALE, encode_samples
from lab.system import ROOT

DAY = 86400
KEPT_AFTER_END = 300
OWNERS = ["ana", "bo", "chen", "dara", "eli"]
SERVERS = ["10.9.0.1:2049", "10.9.0.2:9000", "/lustre"]
# A store takes samples that are up to half of a block old.
LONG_BLOCKS = [f"--storage.tsdb.{end}-block-duration=60h" for end in ["min", "max"]]


@dataclasses.dataclass
class PlantedJob:
    workload: str
    owner: str
    start: int
    end: int
    losses: dict  # by node, the share of its time by (reason, source)
    in_lockstep: bool = True
    measured: bool = True
    alias: str = ""
    restart: int = 0  # of its first node's agent
    billed_as: str = ""
    relabelled: int = 0  # when its target got another label

    def gpus_lost(self):
        """By (reason, source)."""
        shares = list(self.losses.values())
        if self.in_lockstep:
            shares = [max(shares, key=lambda node: sum(node.values()))] * len(shares)
        lost = collections.Counter()
        for node in shares:
            lost.update({key: RANKS * share for key, share in node.items()})
        return lost


class Day:
    """Its jobs run from a day ago until `until`, or else until the latest that any store shows."""

    def __init__(self, writer, nodes, seed, scrape_seconds=15, until=None, prefix="gpu", **labels):
        self.writer, self.random, self.labels, self.prefix = (
            writer,
            random.Random(seed),
            labels,
            prefix,
        )
        self.scrape_seconds, self.numbers = scrape_seconds, itertools.count(1000)
        self.start, self.until = int(time.time()) - DAY + 1200, until or int(time.time()) - 90
        self.last_scrape = until or writer.times[-1]
        self.jobs = [*self.plan_groups(range(3, nodes)), *self.plan_oddities()]
        self.samples = functools.lru_cache(maxsize=64)(self._samples)
        for node in range(nodes):
            self.add_node(node)
        for job in self.jobs:
            self.add_job(job)
        writer.flush()

    def plan_groups(self, nodes):
        while nodes:
            size = self.random.choice(
                [n for n in [1, 2, 4, 8, 32, 64] if n <= max(len(nodes) // 3, 1)]
            )
            start = self.start
            while start < self.until - 600:
                end = min(start + int(600 * 48 ** self.random.random()), self.until)
                yield self.draw_job(nodes[:size], start, end)
                start = end + self.random.randrange(5, 900)
            nodes = nodes[size:]

    def draw_job(self, nodes, start, end):
        chance, share = self.random, self.random.uniform(0.1, 0.7)
        losses = {node: {("slow_device", "nvme0n1"): 0.01} for node in nodes}
        kind = chance.choice(["healthy", "straggler", "server", "checkpoint", "sweep"])
        server, odd = chance.choice(SERVERS), chance.choice(nodes)
        for node in nodes:
            if kind == "server":
                losses[node]["slow_server", server] = share
            elif kind == "checkpoint":
                losses[node]["slow_write", server] = share / 3
            elif kind != "healthy" and node == odd:
                losses[node]["cpu_bound" if kind == "straggler" else "blocking_call", ""] = share
        job = PlantedJob(f"slurm/{next(self.numbers)}", chance.choice(OWNERS), start, end, losses)
        job.in_lockstep, job.measured = kind != "sweep", chance.random() < 0.7
        if end - start > 7200 and chance.random() < 0.5:
            job.restart = chance.randrange(start + 1800, end - 1800)
        return job

    def plan_oddities(self):
        for task in range(200):
            start = self.start + 400 * task + self.random.randrange(60)
            end, losses = start + self.random.randrange(5, 50), {0: {("worker_startup", ""): 0.8}}
            yield PlantedJob(
                f"slurm/{next(self.numbers)}",
                "fay",
                start,
                end,
                losses,
                False,
                True,
                f"9_{task}",
                billed_as="slurm/9_*",
            )
        for node, share in [(1, 0.2), (2, 0.5)]:
            name, losses = f"process/7 on {self.prefix}{node}", {node: {("gil", ""): share}}
            job = PlantedJob("process/7", OWNERS[node], self.start, self.until, losses)
            # Between two scrapes, since an agent that is scraped always has its counters.
            noon = (self.start + DAY // 2) // 60 * 60 + 1
            job.billed_as, job.relabelled = name, noon if node == 1 else 0
            yield job

    def _samples(self, start, end, value=0, rate=0, restart=0, kept=KEPT_AFTER_END, then=None):
        """Of a series that rises from `start` to `end`, and then stays for a while."""
        step, gone = self.scrape_seconds, end + kept
        times = range(start - start % step + step, min(gone, self.last_scrape), step)

        def at(t):
            if then is not None and t > end:
                return then
            return value + rate * (min(t, end) - (restart if 0 < restart < t else start))

        ending = [(times[-1] + step, STALE)] if gone < self.last_scrape else []
        return encode_samples([(t, at(t)) for t in times] + ending)

    def add(self, metric, node, samples, **labels):
        node_labels = {"instance": f"{self.prefix}{node}:10470", "job": "whystall", **self.labels}
        self.writer.add_encoded(metric, samples, **node_labels, **labels)

    def add_node(self, node):
        always = self.samples(self.start - 900, self.last_scrape, 1)
        self.add("build_info", node, always)
        started = self.samples(self.start - 900, self.last_scrape, self.start - 900)
        self.add("process_start_time_seconds", node, started)
        self.add("node_info", node, always, hostname=f"{self.prefix}{node}")
        self.add("collector_up", node, always, collector="sched")

    def add_job(self, job):
        span, gpus = (job.start, job.end), "measured" if job.measured else "assumed"
        names = {"name": "train", "owner": job.owner, **({"alias": job.alias} if job.alias else {})}
        for place, (node, losses) in enumerate(job.losses.items()):
            add = functools.partial(self.add, node=node, workload=job.workload)
            add("workload_info", samples=self.samples(*span, 1), **names)
            add("lockstep_gpus", samples=self.samples(*span, RANKS * job.in_lockstep, then=0))
            for (reason, source), share in losses.items():
                rising = self.samples(*span, 0, RANKS * share, job.restart if place == 0 else 0)
                if at := job.relabelled:
                    rising = self.samples(job.start, at, 0, RANKS * share, kept=0)
                    later = self.samples(
                        at, job.end, RANKS * share * (at - job.start), RANKS * share
                    )
                    add(
                        "billed_gpu_seconds_total",
                        samples=later,
                        reason=reason,
                        gpus=gpus,
                        rack="a",
                    )
                add("billed_gpu_seconds_total", samples=rising, reason=reason, gpus=gpus)
                if source:
                    add("source_billed_gpu_seconds_total", samples=rising, source=source, gpus=gpus)


def record_bill(store, writer, start, is_wanted=lambda labels, time: True):
    """Has the store evaluate the shipped rules of the bill from `start` until now, as if they had
    been loaded all along. Only the values that are wanted are kept."""
    groups = yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())["groups"]
    (group,) = (group for group in groups if group["name"] == "whystall-bill")
    assert group["interval"] == "1m"
    end = int(time.time())

    @functools.lru_cache(maxsize=256)
    def encoded(values):
        """Each stretch of values ends with a mark, as when a rule stops returning a series."""
        samples = []
        for (at, value), following in itertools.zip_longest(values, values[1:]):
            samples.append((int(at), float(value)))
            if (following[0] if following else end + 1) > at + 60:
                samples.append((int(at) + 60, STALE))
        return encode_samples(samples)

    for rule in group["rules"]:
        for row in store.ask("query_range", query=rule["expr"], start=start, end=end, step=60):
            labels = {name: value for name, value in row["metric"].items() if name != "__name__"}
            if values := tuple(tuple(v) for v in row["values"] if is_wanted(labels, v[0])):
                writer.add_encoded(rule["record"], encoded(values), **labels)
        writer.flush()


def check_bill(bill, jobs):
    """Returns the largest error of any line, as a share of its loss, among those of 1% or more."""
    truth = collections.defaultdict(collections.Counter)
    slack = collections.defaultdict(collections.Counter)
    assumed = collections.defaultdict(collections.Counter)
    for job in jobs:
        for (reason, source), gpus in job.gpus_lost().items():
            keys = {"jobs": job.billed_as or job.workload, "owners": job.owner, "causes": reason}
            for column, key in {
                **keys,
                **({"servers": source} if source in SERVERS else {}),
            }.items():
                truth[column][key] += gpus * (job.end - job.start)
                assumed[column][key] += gpus * (job.end - job.start) * (not job.measured)
                # Where the rules hand over to the counters, a job's start or end is blurred:
                # by an eighth of their five minutes, and by the phase of their interval.
                slack[column][key] = max(slack[column][key], 60 * gpus)
    worst, total = 0, sum(truth["jobs"].values())
    for column, field in dict(jobs="id", owners="owner", causes="reason", servers="server").items():
        found = {line[field]: line for line in bill[column]}
        assert found.keys() == truth[column].keys(), found.keys() ^ truth[column].keys()
        losses = [line["gpu_lost_seconds"] for line in bill[column]]
        assert losses == sorted(losses, reverse=True)
        for key, seconds in truth[column].items():
            error = abs(found[key]["gpu_lost_seconds"] - seconds)
            assert error <= 0.01 * seconds + slack[column][key], (found[key], seconds)
            if not 0.005 < assumed[column][key] / seconds < 0.02:
                assert found[key]["upper_bound"] == (assumed[column][key] > 0.01 * seconds), key
            worst = max(worst, error / seconds if seconds > 0.01 * total else 0)
        assert list(found)[:10] == [key for key, _ in truth[column].most_common(10)] or all(
            truth[column][a] > 0.99 * truth[column][b]
            for a, b in itertools.pairwise(list(found)[:10])
        ), column
    return worst
