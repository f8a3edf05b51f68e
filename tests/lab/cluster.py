"""The leaf-spine network, with an agent on each host, gNMI on each switch, and a Prometheus.

The agents share a kernel, so each is told to watch its own node's cgroup and to discover nothing.
"""

import re
import time

from lab.agent import NO_DISCOVERY, agent_on
from lab.leaf_spine import NUMBERS, at_spine, host_address
from lab.prometheus import Prometheus
from lab.rdma import Cards
from lab.store import LeafSpineStore
from lab.switches import Switches
from lab.system import ROOT, wait_for

NIC = "mlx5_0"
USUAL_BANDWIDTH = 20e9
SONIC_SPINES = [1, 3]
CONFIG = """
verdict: {{window: 3s}}
recorder: {{incidents_per_hour: 0}}
path: {{pod_logs: {logs}}}
jobs: {{cgroups: ['{cgroup}']}}
mesh: {{hosts: '10.0.[1-4].2', responder: true, flows: 16, rate: 400}}
"""


def hastened(file, directory):
    """The rules as they are shipped, with seconds in place of minutes."""
    text = re.sub(r"for: \w+", "for: 2s", re.sub(r"\[\d+m\]", "[8s]", file.read_text()))
    text = text.replace("interval: 1m", "interval: 2s").replace("offset 5m", "offset 8s")
    text = text.replace("/ 300", "/ 8")
    (directory / file.name).write_text(text)
    return directory / file.name


class Cluster:
    def __init__(self, lab):
        self.lab, self.leaf_spine = lab, LeafSpineStore(lab)
        self.logs = lab.new_directory("log")
        self.cards = {n: Cards(lab, NIC) for n in NUMBERS}
        self.switches = Switches(
            lab,
            {f"leaf{n}": leaf for n, leaf in self.leaf_spine.leaves.items()}
            | {f"spine{s}": spine for s, spine in self.leaf_spine.spines.items()},
            neighbors={(f"leaf{n}", "host"): (f"node{n}.lab", "eth0") for n in NUMBERS}
            | {
                (f"leaf{n}", f"spine{s}"): (f"spine{s}", f"leaf{n}")
                for n in NUMBERS
                for s in NUMBERS
            }
            | {
                (f"spine{s}", f"leaf{n}"): (f"leaf{n}", f"spine{s}")
                for n in NUMBERS
                for s in NUMBERS
            },
            profiles={"spine2": "cumulus", "leaf1": "sonic", "leaf3": "sonic"}
            | {f"spine{s}": "sonic" for s in SONIC_SPINES},
        )
        self.switches.set_errors("spine1", "leaf2", total=100_000)  # from long ago
        lab.gpu()
        self.agents = {n: self._start_agent(n) for n in NUMBERS}
        rules = [hastened(f, self.logs) for f in sorted((ROOT / "deploy/prometheus").iterdir())]
        self.exporter = self.switches.exporter()
        self.prometheus = Prometheus(lab, *self.agents.values(), self.exporter, rules=rules)
        wait_for(lambda: self.prometheus.query("count(whystall_build_info) == 5"), "first scrapes")

    def _start_agent(self, n):
        self.cards[n].set_rates(NIC, USUAL_BANDWIDTH)
        config = CONFIG.format(logs=self.logs, cgroup=self.lab.cgroup(f"node{n}").cpu)
        flags = [NO_DISCOVERY, self.cards[n].flag]
        return agent_on(self.lab, self.leaf_spine.hosts[n], f"node{n}", *flags, config=config)

    def rank(self, node, cgroup, rank=0, variables=None, **options):
        return self.lab.job(
            host=self.leaf_spine.hosts[node],
            cgroup=self.lab.cgroup(f"node{node}/{cgroup}"),
            environment={"SLURM_PROCID": rank, **(variables or {})},
            **{"workers": 1, "step_ms": 100, "batch": 4, **options},
        )

    def pod(self, node, name, run_id, **options):
        uid, container = f"0a1b2c3d-1111-2222-3333-44445555666{node}", str(node) * 64
        (self.logs / f"pods/ml_{name}_{uid}").mkdir(parents=True)
        cgroup = f"kubepods/burstable/pod{uid}/{container}"
        return self.rank(node, cgroup, node, {"TORCHELASTIC_RUN_ID": run_id}, **options)

    def take_down(self, spine, leaf):
        """The routes move off the link before it goes down, as under a routing protocol."""
        others = [s for s in NUMBERS if s != spine]
        self.leaf_spine.use_spines(leaf, others)
        for n in set(NUMBERS) - {leaf}:
            hops = "".join(f" nexthop via {at_spine(s, n)}" for s in others)
            self.leaf_spine.leaves[n].shell(f"ip route replace {host_address(leaf)}" + hops)
        self.leaf_spine.spines[spine].shell(f"ip link set leaf{leaf} down")

    def await_report(self, condition, what, since="50s", seconds=90):
        deadline = time.monotonic() + seconds
        while not condition(report := self.prometheus.cluster("--since", since)):
            assert time.monotonic() < deadline, f"waited for {what}: {report}"
            time.sleep(1)
        return report

    def firing(self):
        rows = self.prometheus.ask("query", query='ALERTS{alertstate="firing"}')
        return [row["metric"] for row in rows]
