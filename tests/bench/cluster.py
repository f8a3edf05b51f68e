"""whystall cluster on a simulated fleet, and what the mesh and OTLP cost an agent."""

import pathlib
import re
import time

from bench.devices import cpu_share
from bench.recordings import cost_of
from lab.agent import NO_COLLECTORS, Agent, agent_on
from lab.fleet import PER_JOB, RANKS, Fleet, Writer, writable_prometheus
from lab.fleet_day import DAY, LONG_BLOCKS, Day, PlantedJob, check_bill, record_bill
from lab.network import CLIENT, SERVER, Network
from lab.otlp import Receiver
from lab.rdma import Cards
from lab.system import end_family

NODES = 4096
NODES_OF_DAY = 1024


def resident_mib(process):
    status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


def bench_fleet(lab):
    prometheus = writable_prometheus(lab)
    writer = Writer(prometheus, minutes=15, ahead=6)
    fleet = Fleet(writer, NODES, seed=time.time_ns())
    fleet.check(prometheus.cluster())
    seconds, memory = cost_of("cluster", "--prometheus", prometheus.url)
    print(
        f"\n{NODES} simulated nodes: {writer.series} series,"
        f" {resident_mib(prometheus.process):.0f} MiB of Prometheus"
    )
    print(f"  both planted faults are found in {seconds:.1f} s (target: 10) and {memory:.0f} MiB")
    return [seconds < 10]


def jobs_of(fleet, start):
    for first in range(0, fleet.nodes, PER_JOB):
        losses = {
            node: {("slow_device", ""): 0.5 if node == fleet.starved[0] else 0.01}
            for node in range(first, first + PER_JOB)
        }
        yield PlantedJob(f"slurm/{first // PER_JOB}", "gus", start, time.time(), losses)


def bench_bill(lab):
    """The day's last hour is that of a Fleet, so the findings have all their series to read."""
    prometheus = writable_prometheus(lab, *LONG_BLOCKS, "--query.timeout=10m")
    writer, seed = Writer(prometheus, minutes=60, ahead=9), time.time_ns()
    day = Day(writer, NODES_OF_DAY, seed, until=writer.times[0])
    fleet = Fleet(writer, NODES_OF_DAY, seed)
    print(f"\na simulated day of {NODES_OF_DAY} nodes of {RANKS} GPUs, with seed {seed}")
    for has_rules in [False, True]:
        if has_rules:
            record_bill(prometheus, writer, int(time.time()) - DAY)
        jobs = [*day.jobs, *jobs_of(fleet, writer.times[0])]
        report = prometheus.cluster("--since=1d")
        fleet.check(report)
        error = check_bill(report["bill"], jobs)
        assert (report["bill"]["recorded_seconds"] > 0.95 * DAY) == has_rules
        seconds, memory = cost_of("cluster", "--prometheus", prometheus.url, "--since=1d")
        print(
            f"  {'with the rules (target: 10 s)' if has_rules else 'without the rules':30}"
            f" {len(jobs)} jobs are ranked in {seconds:.1f} s and {memory:.0f} MiB;"
            f" the largest error of a line with 1% of the loss is {error:.2%}"
        )
    return [seconds < 10]


def bench_extras(lab):
    def show(what, agent):
        print(f"  {what:44} {cpu_share(agent, 15):.2%}  {resident_mib(agent.process):.1f} MiB")
        end_family(agent.process)

    print("\nan agent with no BPF collector: its share of a core, and its memory")
    show("alone", Agent(lab, *NO_COLLECTORS))
    for side in [3, 64]:
        network = Network(lab)
        network.server.shell("ip route add local 10.9.0.0/16 dev lo")
        network.router.shell(f"ip route add 10.9.0.0/16 via {SERVER}")
        hosts = f"--mesh.hosts={CLIENT},10.9.[1-{side}].[1-{side}]"
        show(
            f"probing by TCP, with {side * side} others listed",
            agent_on(lab, network.client, "near", *NO_COLLECTORS, hosts),
        )
    network = Network(lab)
    flags = [*NO_COLLECTORS, f"--mesh.hosts={CLIENT},{SERVER}", "--mesh.responder"]
    far = agent_on(lab, network.server, "far", *flags)
    show("probing and answering one peer by echo", agent_on(lab, network.client, "near", *flags))
    end_family(far.process)

    cards, endpoint = Cards(lab, "mlx5_0"), f"--otlp.endpoint={Receiver(lab).url}"
    show("one RDMA port", Agent(lab, *NO_COLLECTORS, cards.flag))
    show("that, with OTLP", Agent(lab, *NO_COLLECTORS, cards.flag, endpoint))
    fast = "otlp: {fast_interval: 100ms}"
    show(
        "that, with its fast series every 100 ms",
        Agent(lab, *NO_COLLECTORS, cards.flag, endpoint, config=fast),
    )
