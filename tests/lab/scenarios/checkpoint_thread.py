"""A thread saves to a slow disk, and has not finished when the next checkpoint is due."""

STACK = "plain"


def run(lab):
    disk = lab.disk()
    disk.tune("max_sectors_kb", 128)
    job = lab.job(checkpoint=disk.path / "checkpoint", checkpoint_by="thread")
    disk.slow_down(write_ms=18)
    lab.expect(job, "checkpoint/slow_write", subject=disk.name)
