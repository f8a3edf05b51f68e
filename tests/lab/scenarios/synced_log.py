"""The trainer syncs a line of its log to a slow disk after every step. That is no checkpoint."""

STACK = "plain"


def run(lab):
    disk = lab.disk()
    job = lab.job(log=disk.path / "history")
    disk.slow_down(write_ms=20)
    lab.expect(job, "trainer_overhead/blocking_call")
