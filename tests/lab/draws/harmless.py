"""Fast sources and noise, which must raise no alarm. They are generators, as faults are."""

from lab.draws.faults import from_store, read_at_random


def memory(lab, shape):
    yield {}


def disk(lab, shape):
    fast = lab.disk()
    yield {"data": fast.data}
    if shape.workers:  # half busy, which prefetch hides
        fast.slow_down(read_ms=shape.serial_ms(0) / 2)


def mount(lab, shape):
    yield {"data": lab.mount().path / "data"}


def store(lab, shape):
    yield {} if shape.loader == "threads" else from_store(lab.store())


def quiet(lab, shape):
    yield {}


def another_disk_is_saturated(lab, shape):
    other = lab.disk()
    yield {}
    other.slow_down(read_ms=10)
    read_at_random(lab, other.data, 4)


def another_link_is_full(lab, shape):
    other = lab.store()
    yield {}
    other.router.narrow("to_server", "20mbit")
    other.fill()


def another_job_is_throttled(lab, shape):
    yield {}
    cgroup = lab.cgroup("throttled")
    cgroup.limit_cpu(0.2)
    lab.spawn(["sha256sum", "/dev/zero"], cgroup)


SOURCES = [memory, disk, mount, store]
NOISES = [quiet, quiet, another_disk_is_saturated, another_link_is_full, another_job_is_throttled]
