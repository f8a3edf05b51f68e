"""What timing packets costs: in BPF time, in latency and in throughput."""

import pathlib
import re
import subprocess
import time

from bench import meter
from bench.rounds import agent_beside_a_job, agent_command, attached, compare, floor_of, hooks_of
from bench.rounds import SPELL_CYCLE_SECONDS, pairs_of, per_event, print_added, unlimited
from lab.agent import descriptor_facts, tracepoints
from lab.network import SERVER, Host, address
from lab.system import BPFTRACE, end_family, wait_for

PORT = 11111
HOOK = "tcp_probe"
PAIRS = 20


class Wire:
    """Two namespaces and one veth. Both ends share a CPU, so any added cost shows in the result."""

    def __init__(self, lab, with_job=True):
        self.lab = lab
        self.client, self.server = Host(lab), Host(lab)
        self.client.shell(f"ip link add eth0 type veth peer name eth0 netns {self.server.pid}")
        self.client.shell(address("eth0", 2, 1))
        self.server.shell(address("eth0", 2, 2))
        self.pinned = ["taskset", "-c", lab.two_cpus[0]]
        self.sockperf = ["--tcp", "--ip", SERVER, "--port", PORT]
        self.server.spawn([*self.pinned, "sockperf", "server", *self.sockperf])
        self.server.spawn(["iperf3", "--server"])
        for port in [PORT, 5201]:
            self.server.await_port(port)
        # Clients are children of one shell, so that an agent can watch them from birth.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.shell = self.client.spawn(["sh"], **pipes)
        self.beside_a_job = agent_beside_a_job(lab) if with_job else None
        self.as_the_job = agent_command(lab, f"--pid={self.shell.pid}")

    def run(self, *command):
        print(*command, "; echo; echo end", file=self.shell.stdin)
        return "".join(iter(self.shell.stdout.readline, "end\n"))

    def ping_pong(self, *options):
        command = ["sockperf", "ping-pong", *self.sockperf, "--time=1", *options]
        return self.run(*self.pinned, *command)

    def send_steadily(self, per_second):
        before = self.server.counter("Tcp", "InSegs")
        self.client.spawn(
            ["sockperf", "ping-pong", *self.sockperf, "--time=120", f"--mps={per_second}"]
        )
        wait_for(lambda: self.server.counter("Tcp", "InSegs") > before + per_second, "the traffic")

    def one_way_nanoseconds(self):
        return 1000 * float(re.search(r"percentile 50.000 =\s*([\d.]+)", self.ping_pong())[1])

    def packets_in(self, *options):
        def sent():
            return sum(host.counter("Tcp", "OutSegs") for host in [self.client, self.server])

        before = sent()
        self.ping_pong(*options)
        return sent() - before


def bench_latency(wire):
    """Run this before the kernel's BPF statistics are on, since they slow every program."""
    added = []
    for name, agent, count in [
        ("beside a watched job", wire.beside_a_job, PAIRS),
        ("as the watched job", wire.as_the_job, 7),
    ]:
        pairs = pairs_of(wire.lab, wire.one_way_nanoseconds, agent, HOOK, count)
        added.append(print_added(f"sockperf {name}, one way", pairs))
    print(f"the first {'is within' if added[0] <= 1500 else 'MISSES'} 1500 ns")
    return [added[0] <= 1500]


def network_hooks(wire):
    hooks = hooks_of(wire.lab, wire.beside_a_job)
    with attached(wire.lab, [*wire.beside_a_job, "--no-collector.net"], "sched_switch") as pid:
        return hooks - tracepoints(pid)


def cost_of_bpftrace(lab, load):
    script = pathlib.Path(__file__).parent / "stages.bt"
    process = lab.spawn([*BPFTRACE, script])
    wait_for(
        lambda: sum("prog_type" in facts for facts in descriptor_facts(process.pid)) >= 8,
        "bpftrace",
    )
    time.sleep(0.5)
    before = meter.bpf_nanoseconds(process.pid)
    packets = load()
    spent = meter.bpf_nanoseconds(process.pid) - before
    end_family(process)
    return spent / packets


def bench_packets(wire, rounds):
    lab, hooks = wire.lab, network_hooks(wire)

    def row(name, agent, rounds, options=(), target=None):
        def load():
            return wire.packets_in(*options)

        return compare(
            name,
            rounds,
            lambda: per_event(lab, unlimited(agent), HOOK, load, 2, hooks, SPELL_CYCLE_SECONDS),
            "bpftrace",
            lambda: cost_of_bpftrace(lab, load),
            lambda: floor_of(lab, hooks, load),
            target,
        )

    met = row("packet, beside a watched job", wire.beside_a_job, rounds, target=1 / 4)
    row("  at 1,000 a second, so all are timed", wire.beside_a_job, 3, ["--mps=500"])
    row("  of the watched job", wire.as_the_job, 3)
    return [met]
