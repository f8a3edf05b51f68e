"""The job maps 64 MiB of data, and its memory limit leaves room for half of that."""

import time

from lab.system import IS_GUEST


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, access="mmap", cgroup=lab.cgroup("job"))
    job.cgroup.limit_cache(32 << 20)
    time.sleep(4)  # until every page has been read once
    disk.slow_down(read_ms=100 if IS_GUEST else 8)  # or an emulated CPU is the greater fault
    outcome = lab.expect(
        job, "client_throttling/memory_pressure", subject="/job", advice=["raise the memory limit"]
    )
    lab.run_advised_command(outcome)
    time.sleep(5)  # until the cache has filled
    lab.expect_halved(outcome, job)
