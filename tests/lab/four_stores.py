"""A small cluster with planted faults, whose series reach four stores by different ways.

slurm/1 has a rank on node1, whose disk is slow, and a sound one on node2. Also on node2, slurm/2 is
short of CPU quota, slurm/3 has a slow disk that is then mended, and slurm/4 is sound and ends. The
agent of node3 is killed, and a port of leaf1 counts errors.
"""

import json
import time

from lab.agent import NO_DISCOVERY, Agent
from lab.cluster import hastened
from lab.metric_stores import VICTORIA_LAG_SECONDS, Collector, VictoriaMetrics, prometheus_3
from lab.prometheus import Prometheus
from lab.rdma import Cards
from lab.scraping import fetch
from lab.switches import Switches, cabled_host
from lab.system import ROOT, end_family, wait_for

STORES = ["prometheus_2", "prometheus_3", "victoria_scraping", "victoria_by_otlp"]
ERRORS_A_SECOND = 50
RDMA_BYTES_A_SECOND = 1e9
SLOW_READ_SECONDS = 0.1
SECONDS_BEFORE_CHANGES = 14
# For the hastened rules' windows to pass the changes, and for rules that read other rules.
SECONDS_AFTER_CHANGES = 30


class FourStores:
    def __init__(self, lab):
        self.lab, folder = lab, lab.new_directory("rules")
        rules = [hastened(file, folder) for file in (ROOT / "deploy/prometheus").iterdir()]
        pushed = VictoriaMetrics(lab, rules=rules)
        # This one drops the label that tells nodes apart.
        self.mixing = VictoriaMetrics(
            lab, flags=["-opentelemetry.ignoreResourceAttributes=instance"]
        )
        self.pushing = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": Collector(
                lab, pushed.otlp_url, self.mixing.otlp_url
            ).url,
            "OTEL_METRIC_EXPORT_INTERVAL": 1000,
        }
        self._start_jobs()
        cards = Cards(lab, "mlx5_0")
        cards.set_rates("mlx5_0", RDMA_BYTES_A_SECOND)
        self.agents = {
            "node1": self._agent("node1", cards.flag),
            "node2": self._agent("node2"),
            "node3": self._agent("node3"),
        }
        cable = {("leaf1", "swp1"): ("node1", "eth0")}
        switches = Switches(lab, {"leaf1": cabled_host(lab)}, neighbors=cable)
        switches.set_errors("leaf1", "swp1", rate=ERRORS_A_SECOND)
        targets = [*self.agents.values(), switches.exporter(variables=self.pushing)]
        scraping = [
            kind(lab, *targets, rules=rules) for kind in [Prometheus, prometheus_3, VictoriaMetrics]
        ]
        self.stores = dict(zip(STORES, [*scraping, pushed]))
        self.began = time.time()

        time.sleep(SECONDS_BEFORE_CHANGES)
        self.changed = time.time()
        self.mended_disk.slow_down(read_ms=0)
        self.jobs["slurm/4"].stop()
        end_family(self.agents["node3"].process)
        # Every store can answer for this moment, and nothing changes after it.
        self.settled = self.changed + SECONDS_AFTER_CHANGES
        time.sleep(SECONDS_AFTER_CHANGES + VICTORIA_LAG_SECONDS)
        wait_for(lambda: all(map(self._has_recorded, self.stores.values())), "the rules' results")

    def _has_recorded(self, store):
        """vmalert writes through several queues, so one series may be ahead of the others."""
        rows = store.ask("query", query="cluster:whystall_bill:timestamp_seconds[2m]")
        return any(float(row["values"][-1][1]) >= self.settled + 4 for row in rows)

    def _start_jobs(self):
        self.slow_disk, self.mended_disk = self.lab.disk(), self.lab.disk()
        # They do not really meet. The nodes share a kernel, so node2's agent would follow a wait in
        # a collective to node1's disk. test_cluster_job.py has real ones.
        group = {"WORLD_SIZE": 2, "MASTER_ADDR": "node1", "MASTER_PORT": 29500}
        self.jobs = {
            "slurm/1": self._rank("node1", 1, {**group, "RANK": 0}, data=self.slow_disk.data),
            "slurm/2": self._rank("node2", 2, decode_ms=2),
            "slurm/3": self._rank("node2", 3, data=self.mended_disk.data),
            "slurm/4": self._rank("node2", 4),
        }
        self._rank("node2", 1, {**group, "RANK": 1})
        self.slow_disk.slow_down(read_ms=round(SLOW_READ_SECONDS * 1000))
        self.mended_disk.slow_down(read_ms=50)
        self.jobs["slurm/2"].cgroup.limit_cpu(0.06)

    def _rank(self, node, job, variables=None, **options):
        slurm = {"SLURM_JOB_ID": job, "SLURM_JOB_NAME": f"run-{job}"}
        return self.lab.job(
            cgroup=self.lab.cgroup(f"{node}/slurm/uid_0/job_{job}"),
            environment={**slurm, **(variables or {})},
            **{"workers": 1, "step_ms": 100, "batch": 4, **options},
        )

    def _agent(self, node, *flags):
        config = {
            "verdict": {"window": "3s"},
            "recorder": {"incidents_per_hour": 0},
            "jobs": {"cgroups": [str(self.lab.cgroup(node).cpu)]},
        }
        named = ["unshare", "--uts", "sh", "-c", f'hostname {node} && exec "$0" "$@"']
        options = {"config": json.dumps(config), "prefix": named, "variables": self.pushing}
        return Agent(self.lab, NO_DISCOVERY, *flags, **options)

    def instance(self, store, node):
        """The label that a store knows a node by."""
        return node if store == "victoria_by_otlp" else self.agents[node].address

    def true_stall(self, workload):
        """By the loop's own clock, of the job's first rank."""
        job = self.jobs[workload]
        return job.truth(job.trainers[0], "next", self.changed, self.settled)

    def true_gpus_lost(self, workload):
        return self.true_stall(workload) * (2 if workload == "slurm/1" else 1)

    def rules(self, store):
        """As the program that runs them reports them."""
        url = getattr(self.stores[store], "rules_url", self.stores[store].url)
        groups = json.loads(fetch(f"{url}/api/v1/rules"))["data"]["groups"]
        return [rule for group in groups for rule in group["rules"]]
