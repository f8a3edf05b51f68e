"""The trainer saves to memory, and copies that with sendfile to a disk that is slow to write."""

STACK = "plain"


def run(lab):
    disk = lab.disk()
    disk.write_through()
    job = lab.job(
        checkpoint=disk.path / "checkpoint", checkpoint_by="sendfile", checkpoint_kib=2048
    )
    disk.slow_down(write_ms=6)
    lab.expect(job, "checkpoint/slow_write", subject=disk.name)
