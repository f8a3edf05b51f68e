"""The trainer waits for a slow disk half the time, while its GPU runs the last step's kernels."""


def trainer_waits(outcome):
    outcome.require(outcome.job["stall_ratio"] > 0.3, "the trainer hardly waits")


def run(lab):
    lab.gpu()
    disk = lab.disk()
    job = lab.job(data=disk.data, workers=0, copy="pinned", copy_ms=1, step_ms=120)
    disk.slow_down(read_ms=7)
    lab.expect(job, "healthy", evidence=["queued kernels"], check=trainer_waits)
