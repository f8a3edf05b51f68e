"""A slow disk. The trainer waits nearly all the time, and its GPU has work for half of it."""


def lost_at_the_disk(outcome):
    lost = outcome.job["gpu_lost_hops"]
    outcome.require(
        lost["endpoint"] > 0.75 * outcome.job["gpu_lost_seconds"], f"the GPU lost it at {lost}"
    )


def run(lab):
    lab.gpu()
    disk = lab.disk()
    job = lab.job(data=disk.data, copy="pinned", copy_ms=1, step_ms=50)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name, check=lost_at_the_disk)
