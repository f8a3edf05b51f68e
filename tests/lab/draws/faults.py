"""Faults of any strength. `stall` is only an aim: the truth comes from the loop's own clock.

Each is a generator that yields the job's options, is sent the running job, and plants its fault.
Among the options, `subject` is what a verdict on that fault must name.
"""

import dataclasses

from lab.network import SERVER
from lab.store import DELAYING_PORT

FAULTS = {}
ANY_LOADER = ("fork", "spawn", "pinned", "threads", "inline")
# Decoding in the trainer's own process is its own CPU time, or waits for its interpreter.
PROCESSES = ("fork", "spawn", "pinned")


@dataclasses.dataclass(frozen=True)
class Fault:
    verdict: str
    plant: object
    layer: str  # two faults of one draw are in different layers
    loaders: tuple


def fault(cause, layer="source", loaders=ANY_LOADER):
    """Ordinary draws plant it only under `loaders`. With no cause, `unknown` is right."""

    def register(plant):
        verdict = f"{cause}/{plant.__name__}" if cause else "unknown"
        FAULTS[plant.__name__] = Fault(verdict, plant, layer, loaders)

    return register


def read_at_random(lab, file, depth, *flags):
    pattern = "--readonly --rw=randread --bs=64k --direct=1 --ioengine=libaio".split()
    rest = [f"--filename={file}", f"--iodepth={depth}", "--time_based", "--runtime=300"]
    lab.spawn(["fio", "--name=other", *pattern, *rest, *flags], lab.cgroup("other"))


def from_store(store, port=80):
    return {"host": store.client, "access": "http", "data": f"http://{SERVER}:{port}/files"}


def half_a_core(shape):
    return {"decode_ms": shape.step_ms / shape.batch / 2}


@fault("endpoint_saturation")
def slow_device(lab, shape, stall):
    disk = lab.disk()
    yield {"data": disk.data, "subject": disk.name}
    disk.slow_down(read_ms=shape.serial_ms(stall))


@fault("endpoint_saturation")
def noisy_neighbour(lab, shape, stall):
    disk = lab.disk()
    yield {"data": disk.data, "subject": disk.name}
    disk.slow_down(read_ms=shape.serial_ms(stall) / 6)
    read_at_random(lab, disk.data, 5 * shape.readers)


@fault("endpoint_saturation")
def slow_filesystem(lab, shape, stall):
    mount = lab.mount()
    yield {"data": mount.path / "data", "subject": mount.path}
    mount.slow_down(read_ms=shape.parallel_ms(stall))


@fault("endpoint_saturation", loaders=(*PROCESSES, "inline"))  # the lab's client is for one thread
def slow_server(lab, shape, stall):
    store = lab.store()
    yield {**from_store(store, DELAYING_PORT), "subject": f"{SERVER}:{DELAYING_PORT}"}
    store.slow_down(round(shape.parallel_ms(stall)))


@fault("metadata_overload")
def slow_metadata(lab, shape, stall):
    calls_for_a_file = 5
    mount = lab.mount("cached")
    yield {"data": mount.path / "files", "access": "files", "subject": mount.path}
    mount.slow_down(getattr_ms=shape.parallel_ms(stall) / calls_for_a_file)


@fault("network_congestion", loaders=(*PROCESSES, "inline"))
def queueing(lab, shape, stall):
    store = lab.store()
    yield {**from_store(store), "subject": f"{SERVER}:80"}
    # Its files have 64 KiB. The queue has room for all, so that nothing is lost as well.
    store.router.narrow("to_client", f"{round(8 * 65536 / shape.serial_ms(stall))}kbit", "2s")


@fault("network_congestion", loaders=(*PROCESSES, "inline"))
def loss(lab, shape, stall):
    store = lab.store("bbr" if shape.step_ms % 2 else "cubic")
    yield {**from_store(store), "subject": f"{SERVER}:80"}
    store.lose(round(1 + 12 * stall))


@fault("client_throttling", loaders=(*PROCESSES, "inline"))
def host_network(lab, shape, stall):
    store = lab.store("cubic")
    yield from_store(store)
    store.client.narrow("eth0", "20mbit", f"{round(shape.parallel_ms(stall)) + 1}ms")
    store.fill("--parallel", "2")


@fault("client_throttling")
def io_limit(lab, shape, stall):
    disk = lab.disk()
    job = yield {"data": disk.data, "subject": "/job"}
    job.cgroup.limit_reads(disk, iops=max(2, round(1000 / shape.serial_ms(stall))))


@fault("client_throttling")
def memory_pressure(lab, shape, stall):
    disk = lab.disk()
    job = yield {"data": disk.data, "access": "mmap", "sample_kib": 64, "subject": "/job"}
    job.cgroup.limit_cache(24 << 20)
    # As in any epoch but the first. A page's first read is the disk's time, whatever the limit.
    assert lab.spawn(["cksum", disk.data], job.cgroup).wait() == 0
    disk.slow_down(read_ms=shape.serial_ms(stall))


@fault("client_throttling", "cpu", PROCESSES)
def cpu_quota(lab, shape, stall):
    job = yield {**half_a_core(shape), "subject": "/job"}
    job.cgroup.limit_cpu((1 - stall) * (1.5 if shape.step == "spin" else 0.5))


@fault("client_throttling", "cpu", PROCESSES)
def cpu_contention(lab, shape, stall):
    job = yield half_a_core(shape)
    job.pin_to(*lab.two_cpus)
    rivals = lab.cgroup("job")  # beside it, or its cgroup's share of the CPUs would shield it
    for _ in range(round(4 * shape.workers / (1 - stall))):
        cpus = ",".join(map(str, lab.two_cpus))
        lab.spawn(["taskset", "-c", cpus, "sha256sum", "/dev/zero"], rivals)


@fault("client_throttling", "cpu", PROCESSES)
def cpu_bound(lab, shape, stall):
    yield {"decode_ms": shape.serial_ms(stall) * min(shape.workers, len(lab.two_cpus))}


@fault("checkpoint", "output")
def slow_write(lab, shape, stall):
    steps, requests = 15, 16
    disk = lab.disk()
    disk.tune("max_sectors_kb", 128)
    yield {
        "checkpoint": disk.path / "checkpoint",
        "checkpoint_kib": 128 * requests,
        "subject": disk.name,
    }
    disk.slow_down(write_ms=steps * shape.step_ms * stall / (1 - stall) / (requests + 4))
