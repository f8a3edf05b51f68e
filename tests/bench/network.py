"""What timing packets costs: in BPF time, in latency and in throughput."""

import json
import pathlib
import re
import statistics
import subprocess
import time

from bench import meter
from bench.rounds import agent_command, attached, compare, per_event
from lab.agent import descriptor_facts, tracepoints
from lab.network import SERVER, Host, address
from lab.system import BUILD, end_family, wait_for

PORT = 11111
HOOK = "tcp_probe"
PAIRS = 30


class Wire:
    """Two namespaces and one veth. Both ends share a CPU, so all that is added is in the way."""

    def __init__(self, lab):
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
        self.beside_a_job = agent_command(f"--pid={lab.spawn(['sleep', 'infinity']).pid}")
        self.as_the_job = agent_command(f"--pid={self.shell.pid}")

    def run(self, *command):
        print(*command, "; echo; echo end", file=self.shell.stdin)
        return "".join(iter(self.shell.stdout.readline, "end\n"))

    def ping_pong(self, *options):
        command = ["sockperf", "ping-pong", *self.sockperf, "--time=1", *options]
        return self.run(*self.pinned, *command)

    def one_way_microseconds(self):
        return float(re.search(r"percentile 50.000 =\s*([\d.]+)", self.ping_pong())[1])

    def packets_in(self, *options):
        def sent():
            return sum(host.counter("Tcp", "OutSegs") for host in [self.client, self.server])

        before = sent()
        self.ping_pong(*options)
        return sent() - before

    def gigabits(self):
        report = json.loads(self.run("iperf3", "-J", "-c", SERVER, "--time=2", "--omit=1"))
        return report["end"]["sum_received"]["bits_per_second"] / 1e9

    def pairs(self, measure, agent, count):
        """Without the agent, and with it."""
        for _ in range(count):
            without = measure()
            with attached(self.lab, agent, HOOK):
                yield without, measure()


def bench_latency(wire):
    """Before the kernel's statistics are on, since they add to every program."""
    medians = []
    for name, agent, count in [
        ("beside a watched job", wire.beside_a_job, PAIRS),
        ("as the watched job", wire.as_the_job, 7),
    ]:
        pairs = list(wire.pairs(wire.one_way_microseconds, agent, count))
        low, median, high = statistics.quantiles([watched - plain for plain, watched in pairs])
        medians.append(median)
        print(
            f"sockperf {name}: {statistics.median(plain for plain, _ in pairs):.2f} us one way,"
            f" and {median:.2f} more with the agent"
            f" (quartiles {low:.2f} to {high:.2f}; {count} pairs)"
        )
        plain, watched = map(statistics.median, zip(*wire.pairs(wire.gigabits, agent, 5)))
        print(f"iperf3 {name}: {plain:.1f} Gbit/s, and {watched:.1f} with the agent", flush=True)
    print(f"the first {'is within' if medians[0] <= 1.5 else 'MISSES'} 1.5 us\n")
    return [medians[0] <= 1.5]


def network_hooks(wire):
    with attached(wire.lab, wire.beside_a_job, "inet_sock_set_state") as pid:
        hooks = tracepoints(pid)
    with attached(wire.lab, [*wire.beside_a_job, "--no-collector.net"], "sched_switch") as pid:
        return hooks - tracepoints(pid)


def cost_of_bpftrace(lab, load):
    script = pathlib.Path(__file__).parent / "stages.bt"
    mount = 'mount -t tracefs tracefs /sys/kernel/tracing; exec bpftrace "$0"'
    process = lab.spawn(["unshare", "--mount", "sh", "-c", mount, script])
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
    empty = [BUILD / "empty_hooks", *sorted(hooks)]

    def rows(name, agent, rounds, options=(), targets=(None, None)):
        def load():
            return wire.packets_in(*options)

        def ours():
            return per_event(lab, agent, HOOK, load, hooks=hooks)

        return [
            compare(
                name, rounds, ours, "bpftrace", lambda: cost_of_bpftrace(lab, load), targets[0]
            ),
            compare(
                "",
                rounds,
                ours,
                "empty",
                lambda: per_event(lab, empty, empty[-1], load),
                targets[1],
            ),
        ]

    results = rows("packet, beside a watched job", wire.beside_a_job, rounds, targets=(1 / 2, 3))
    rows("  at 1,000 a second, so all are timed", wire.beside_a_job, 5, ["--mps=500"])
    rows("  of the watched job", wire.as_the_job, 3)
    return results
