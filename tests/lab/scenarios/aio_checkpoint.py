"""The trainer saves to a slow disk with libaio, and no frame says so. That is no input."""

STACK = "plain"


def run(lab):
    disk = lab.disk()
    disk.tune("max_sectors_kb", 128)
    job = lab.job(checkpoint=disk.path / "checkpoint", checkpoint_by="aio", warm_batches=17)
    disk.slow_down(write_ms=8)
    lab.expect(job, "checkpoint/slow_write", subject=disk.name)
