"""The trainer saves and syncs 8 MiB to a slow disk every 15 steps."""


def run(lab):
    disk = lab.disk()
    disk.tune("max_sectors_kb", 128)
    job = lab.job(checkpoint=disk.path / "checkpoint")
    disk.slow_down(write_ms=10)
    lab.expect(job, "checkpoint/slow_write", subject=disk.name)
