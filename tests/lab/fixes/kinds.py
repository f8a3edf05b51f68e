"""The stalled jobs. Each function starts one and plants its cause, with sizes left to chance.

`times` is how much longer a step is meant to take. It is only an aim: the loop's clock tells.
"""

from lab.draws.faults import from_store
from lab.fixes.trial import Trial
from lab.store import DELAYING_PORT

KINDS = {}
MOST_READERS = 8  # that a job needs, since slowfs serves only ten at once


def kind(longest_step_ms=120, times=(1.4, 3.2)):
    """Jobs with a cycle have short steps, so that a diagnosis sees several cycles."""

    def register(plant):
        def start(lab, chance):
            trial = Trial(lab, chance.randint(30, longest_step_ms), chance.choice([4, 8, 16]))
            plant(lab, trial, chance, chance.uniform(*times))
            return trial

        KINDS[plant.__name__] = start

    return register


def sample_ms(trial, times, workers=1):
    """The time for a sample that meets the aim. Workers hide a step's length of it."""
    steps = workers * times if workers else times - 1
    return steps * trial.settings["step_ms"] / trial.settings["batch"]


def read_and_decode(trial, chance, times):
    """Returns the delay of a read, and settings with enough CPU time to be the next limit."""
    workers = chance.randint(0, 3)
    whole = sample_ms(trial, min(times, MOST_READERS / max(workers, 1)), workers)
    decode_ms = whole * chance.uniform(0.1, 0.35 if workers == 3 else 0.45)
    trial.note(read_ms=whole - decode_ms)
    return whole - decode_ms, {"workers": workers, "decode_ms": decode_ms}


@kind()
def heavy_samples(lab, trial, chance, times):
    workers = chance.randint(0, 1)
    trial.start(workers=workers, decode_ms=sample_ms(trial, times, workers))


@kind()
def slow_mount(lab, trial, chance, times):
    mount, (read_ms, settings) = lab.mount(), read_and_decode(trial, chance, times)
    trial.start(data=mount.path / "data", **settings)
    mount.slow_down(read_ms=read_ms)


@kind()
def slow_server(lab, trial, chance, times):
    store, (read_ms, settings) = lab.store(), read_and_decode(trial, chance, times)
    trial.start(**from_store(store, DELAYING_PORT), **settings)
    store.slow_down(read_ms)


@kind()
def cpu_quota(lab, trial, chance, times):
    workers = chance.randint(1, 2)
    needed = workers * chance.uniform(0.45, 0.85)
    trial.start(workers=workers, decode_ms=sample_ms(trial, needed))
    trial.note(cores=needed / times)
    trial.cgroup.limit_cpu(needed / times)


@kind()
def cpu_rivals(lab, trial, chance, times):
    workers, rivals = chance.randint(1, 2), chance.randint(3, 7)
    cores = len(lab.two_cpus) * workers / (workers + rivals)
    trial.start(workers=workers, decode_ms=sample_ms(trial, times * cores))
    trial.note(rivals=rivals)
    command = ["taskset", "-c", ",".join(map(str, lab.two_cpus)), "sha256sum", "/dev/zero"]
    # Beside the job, or its cgroup's share of the CPUs would shield it.
    trial.rivals = [lab.spawn(command, trial.cgroup) for _ in range(rivals)]


@kind()
def pinned_workers(lab, trial, chance, times):
    workers, cpu = chance.randint(2, 3), chance.choice(lab.two_cpus)
    trial.start(workers=workers, decode_ms=sample_ms(trial, times), worker_cpus=[cpu])


@kind()
def io_limit(lab, trial, chance, times):
    disk, workers = lab.disk(), chance.randint(0, 2)
    decode_ms = sample_ms(trial, chance.uniform(0, 0.3))
    trial.start(data=disk.data, workers=workers, decode_ms=decode_ms)
    # Without workers, the job earns its allowance during the step too.
    iops = round(1000 / sample_ms(trial, times if workers else times + 0.5))
    trial.note(iops=iops)
    trial.cgroup.limit_reads(disk, iops)


@kind()
def memory_limit(lab, trial, chance, times):
    disk, cache_mib = lab.disk(), chance.randint(20, 36)
    read_ms = sample_ms(trial, times) / (1 - cache_mib / 64)
    trial.start(data=disk.data, access="mmap", workers=chance.randint(1, 2))
    trial.note(cache_mib=cache_mib, read_ms=read_ms)
    trial.cgroup.limit_cache(cache_mib << 20)

    def read_once():
        """As in any epoch but the first, the cache then holds as much as the limit lets it."""
        disk.slow_down()
        assert lab.spawn(["cksum", disk.data], trial.cgroup).wait() == 0
        disk.slow_down(read_ms=read_ms)

    trial.skip_ahead = read_once


@kind(longest_step_ms=70, times=(1.2, 2))
def short_epochs(lab, trial, chance, times):
    workers, batches = chance.randint(2, 4), chance.randint(6, 10)
    lost_ms = (times - 1) * batches * trial.settings["step_ms"]
    trial.start(
        workers=workers,
        decode_ms=sample_ms(trial, chance.uniform(0, 0.4)),
        epoch_batches=batches,
        worker_start_ms=lost_ms * len(lab.two_cpus) / workers,
    )


@kind(longest_step_ms=50, times=(1.3, 1.6))
def rare_samples(lab, trial, chance, times):
    """One sample is slow to decode or to read, and takes longer than prefetch lasts."""
    workers, every = chance.randint(2, 3), chance.randint(14, 20)
    rare_ms = (2 * workers + (times - 1) * every) * trial.settings["step_ms"]
    decode_ms = sample_ms(trial, chance.uniform(0.05, 0.3))
    settings = {"workers": workers, "decode_ms": decode_ms, "rare_every": every}
    if chance.random() < 0.5:
        trial.start(rare_ms=rare_ms, **settings)
    else:
        mount = lab.mount()
        trial.start(data=mount.path / "data", **settings)
        trial.note(rare_read_ms=rare_ms)
        mount.slow_down(tail_every=every * trial.settings["batch"], tail_ms=rare_ms)


@kind(longest_step_ms=60, times=(1.3, 2.6))
def checkpoints(lab, trial, chance, times):
    disk, every, requests = lab.disk(), chance.randint(5, 10), 16
    disk.tune("max_sectors_kb", 128)
    trial.start(
        workers=chance.randint(1, 2),
        checkpoint=disk.path / "checkpoint",
        checkpoint_every=every,
        checkpoint_kib=128 * requests,
    )
    write_ms = (times - 1) * every * trial.settings["step_ms"] / (requests + 4)
    trial.note(write_ms=write_ms)
    disk.slow_down(write_ms=write_ms)


@kind()
def one_cpu(lab, trial, chance, times):
    workers = chance.randint(1, 3)
    trial.start(workers=workers, decode_ms=sample_ms(trial, times), cpus=lab.two_cpus[:1])
