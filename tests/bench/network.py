"""What timing packets costs: in BPF time, in latency and in throughput."""

import contextlib
import json
import pathlib
import re
import statistics
import time

from bench import meter
from bench.rounds import agent_command, attached, compare, per_event
from lab.agent import descriptor_facts, tracepoints
from lab.network import SERVER, Host, address
from lab.system import end_family, run, wait_for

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

    def ping_pong(self, *options):
        command = ["sockperf", "ping-pong", *self.sockperf, "--time=1", *options]
        return self.client.run(*self.pinned, *command)

    def one_way_microseconds(self):
        return float(re.search(r"percentile 50.000 =\s*([\d.]+)", self.ping_pong())[1])

    def packets_in(self, *options):
        def sent():
            return sum(host.counter("Tcp", "OutSegs") for host in [self.client, self.server])

        before = sent()
        self.ping_pong(*options)
        return sent() - before

    def gigabits(self):
        report = json.loads(self.client.run("iperf3", "-J", "-c", SERVER, "--time=2", "--omit=1"))
        return report["end"]["sum_received"]["bits_per_second"] / 1e9

    def without_and_with_agent(self, measure, pairs):
        for _ in range(pairs):
            without = measure()
            with attached(self.lab, agent_command(), HOOK):
                measure()  # the agent adapts its sampling to the last second's rate
                yield without, measure()


def bench_latency(wire):
    """Before the kernel's statistics are on, since they add to every program."""
    pairs = list(wire.without_and_with_agent(wire.one_way_microseconds, PAIRS))
    added = sorted(watched - plain for plain, watched in pairs)
    median = statistics.median(added)
    print(
        f"sockperf, one way over veth: {statistics.median(plain for plain, _ in pairs):.2f} us,"
        f" and the agent adds {median:.2f} (quartiles {added[PAIRS // 4]:.2f} to"
        f" {added[-PAIRS // 4]:.2f}; {PAIRS} pairs)  {'within' if median <= 1.5 else 'MISSES'} 1.5"
    )
    plain, watched = map(statistics.median, zip(*wire.without_and_with_agent(wire.gigabits, 7)))
    print(
        f"iperf3 over veth: {plain:.1f} Gbit/s, and {watched:.1f} with the agent (7 pairs)\n",
        flush=True,
    )
    return [median <= 1.5]


def build_empty_programs(lab):
    """On the hooks that the net collector attaches."""
    with attached(lab, agent_command(), HOOK) as pid:
        hooks = tracepoints(pid)
    with attached(lab, agent_command("--no-collector.net"), "block_rq_complete") as pid:
        hooks -= tracepoints(pid)
    source = lab.directory / "empty.c"
    source.write_text(
        'char LICENSE[] __attribute__((section("license"))) = "GPL";\n'
        + "".join(
            f'__attribute__((section("tp_btf/{hook}"))) int on_{hook}(void *c) {{ return 0; }}\n'
            for hook in hooks
        )
    )
    run("clang-16", "-target", "bpf", "-O2", "-g", "-c", source, "-o", source.with_suffix(".o"))
    return source.with_suffix(".o")


def cost_of_empty_programs(lab, programs, load):
    pins = lab.new_directory("pins")
    with contextlib.ExitStack() as cleanup:
        run("mount", "-t", "bpf", "bpf", pins)
        cleanup.callback(run, "umount", pins)
        run("bpftool", "prog", "loadall", programs, pins / "links", "autoattach")
        links = [
            json.loads(run("bpftool", "-j", "link", "show", "pinned", pin))
            for pin in (pins / "links").iterdir()
        ]
        packets = load()
        shown = [run("bpftool", "-j", "prog", "show", "id", link["prog_id"]) for link in links]
        return sum(json.loads(facts).get("run_time_ns", 0) for facts in shown) / packets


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
    lab = wire.lab
    empty = build_empty_programs(lab)
    results = []
    for name, options in [
        ("packet, in a ping-pong", []),
        ("  at 1,000 a second, all timed", ["--mps=500"]),
    ]:

        def load():
            return wire.packets_in(*options)

        def ours():
            return per_event(lab, agent_command(), HOOK, load)

        results += [
            compare(
                name,
                rounds,
                ours,
                "bpftrace",
                lambda: cost_of_bpftrace(lab, load),
                None if options else 1 / 2,
            ),
            compare(
                "",
                rounds,
                ours,
                "empty",
                lambda: cost_of_empty_programs(lab, empty, load),
                None if options else 3,
            ),
        ]
        rounds = max(rounds // 3, 1)
    return results[:2]
