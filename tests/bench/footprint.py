"""What the agent itself takes: beside one job, on a full node, and at ten times that."""

import dataclasses
import os
import statistics
import time

from bench import meter
from lab.agent import NO_CEILING, Agent, tracepoints
from lab.jobs import NAMED, WORKLOAD
from lab.scraping import fetch
from lab.storage import LoopDisk
from lab.system import ROOT, run

SCRAPE_SECONDS = 5
ROUND_SECONDS = 2 * SCRAPE_SECONDS
FULL_NODE = {"ranks": 8, "devices": 10, "peers": 100}
WORKERS_OF_A_RANK = 8
MIB = 2**20


@dataclasses.dataclass(frozen=True)
class Footprint:
    cpu: float  # shares of a core
    bpf: float
    resident: float
    kernel: float
    scrape_seconds: float

    @classmethod
    def of(cls, agent, seconds):
        pid, scrapes = agent.process.pid, []
        cpu, bpf = meter.cpu_nanoseconds(pid), meter.bpf_nanoseconds(pid)
        start = time.monotonic_ns()
        for _ in range(seconds // SCRAPE_SECONDS):
            time.sleep(SCRAPE_SECONDS)
            scrapes.append(seconds_to_fetch(agent.url("metrics")))
        elapsed = time.monotonic_ns() - start
        return cls(
            (meter.cpu_nanoseconds(pid) - cpu) / elapsed,
            (meter.bpf_nanoseconds(pid) - bpf) / elapsed,
            meter.resident_bytes(pid),
            meter.kernel_bytes(pid),
            statistics.median(scrapes),
        )

    @classmethod
    def median_of(cls, agent, rounds):
        rows = [dataclasses.astuple(cls.of(agent, ROUND_SECONDS)) for _ in range(rounds)]
        return cls(*map(statistics.median, zip(*rows)))

    @property
    def cores(self):
        return self.cpu + self.bpf

    @property
    def memory(self):
        return self.resident + self.kernel

    def __str__(self):
        return (
            f"{self.cpu:.2%} of a core and {self.bpf:.2%} in BPF;"
            f" {self.resident / MIB:.1f} MiB and {self.kernel / MIB:.1f} of maps and programs;"
            f" a scrape in {self.scrape_seconds * 1000:.1f} ms"
        )


def seconds_to_fetch(url):
    start = time.monotonic()
    fetch(url)
    return time.monotonic() - start


def within(what, value, most):
    print(f"  {what}: {value:.3g}, {'within' if value <= most else 'MISSES'} {most}", flush=True)
    return value <= most


def seconds_to_start(lab):
    start = time.monotonic()
    agent = Agent(lab)
    seconds = time.monotonic() - start
    agent.process.terminate()
    agent.process.wait()
    return seconds


def bench_one_job(lab, rounds):
    starts = [seconds_to_start(lab) for _ in range(rounds)]
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.slow_down(read_ms=6)  # a stalled job, so that every hook is attached
    agent = Agent(lab, *lab.selectors([job]))
    pid = agent.process.pid
    agent.wait_for(
        lambda s: s.select("verdict") and "block_bio_queue" in tracepoints(pid), "a stall"
    )
    taken = Footprint.median_of(agent, rounds)
    print(f"\nwatching a stalled PyTorch job: {taken}")
    print(f"  ready after {min(starts):.2f} to {max(starts):.2f} s")
    return [
        within("percent of a core", 100 * taken.cpu, 0.5),
        within("MiB", taken.memory / MIB, 32),
        within("seconds to start", statistics.median(starts), 0.5),
        within("ms for a scrape", 1000 * taken.scrape_seconds, 10),
        within("hooks on system calls", sum(x.startswith("sys_") for x in tracepoints(pid)), 0),
    ]


def full_node(lab, times):
    """Returns its agent."""
    ranks, devices, peers = (times * count for count in FULL_NODE.values())
    paths = [LoopDisk(lab, lab.dataset / "data", "--read-only").device for _ in range(devices)]
    loop = {"workers": WORKERS_OF_A_RANK, "batch": 1, "sample_kib": 4, "step_ms": 200}
    lab.job(ranks=ranks, name_hex=NAMED, **loop)
    reader = lab.spawn([lab.stack.python, WORKLOAD / "many_sources.py", peers, *paths])
    agent = Agent(lab, NO_CEILING, f"--pid={reader.pid}")
    agent.wait_for(
        lambda s: len(s.select("rank_stall_seconds_total")) >= ranks
        and len(s.select("block_latency_seconds_count", op="read", stage="device")) >= devices
        and s.select("peer_latency_seconds_count"),
        "the ranks, devices and peers",
    )
    return agent


def footprint_at(lab, times, rounds):
    ranks, devices, peers = (times * count for count in FULL_NODE.values())
    agent = full_node(lab, times)
    taken = Footprint.median_of(agent, rounds)
    print(
        f"{ranks} ranks, {ranks * WORKERS_OF_A_RANK} workers, {devices} devices, {peers} peers:"
        f" {taken}; {len(agent.scrape().samples)} series"
    )
    return taken


def bench_many_cpus():
    """The kernel sizes maps by the CPUs that could be plugged in, which 6.1 can be told at boot."""
    boot = ["tests/vm/vm-run", "6.1", "tests/bench/many_cpus.sh"]
    said = run(*boot, cwd=ROOT, env={**os.environ, "VM_APPEND": "possible_cpus=256"})
    cpus, resident, kernel = said.split()[-3:]
    assert cpus == "0-255", said
    resident, kernel = int(resident) / MIB, int(kernel) / MIB
    print(f"\nwith 256 possible CPUs: {resident:.1f} MiB and {kernel:.1f} in the kernel")
    return [within("MiB", resident + kernel, 96)]


def compare_sizes(usual, tenfold):
    return [
        within("percent of a core on a full node", 100 * usual.cpu, 0.5),
        within("MiB there", usual.memory / MIB, 40),
        within("ms for a scrape there", 1000 * usual.scrape_seconds, 10),
        within("times the CPU", tenfold.cores / usual.cores, 5),
        within("times the memory", tenfold.memory / usual.memory, 10),
        within("times the scrape", tenfold.scrape_seconds / usual.scrape_seconds, 10),
    ]
