"""The trainer forks a child that saves to a slow disk, and waits for it."""

STACK = "plain"


def run(lab):
    disk = lab.disk()
    disk.tune("max_sectors_kb", 128)
    job = lab.job(checkpoint=disk.path / "checkpoint", checkpoint_by="child")
    disk.slow_down(write_ms=10)
    lab.expect(job, "checkpoint/slow_write", subject=disk.name)
