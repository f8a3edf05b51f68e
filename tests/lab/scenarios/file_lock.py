"""Another process holds the flock on the job's cache for 600 ms of every 700."""

import sys

HOLD = """
import fcntl, sys, time
file = open(sys.argv[1])
while True:
    fcntl.flock(file, fcntl.LOCK_EX)
    time.sleep(0.6)
    fcntl.flock(file, fcntl.LOCK_UN)
    time.sleep(0.1)
"""


def run(lab):
    path = lab.new_directory("cache") / "cache.lock"
    path.touch()
    job = lab.job(lock="file", lock_file=path)
    holder = lab.spawn([sys.executable, "-c", HOLD, path])
    lab.expect(
        job,
        "client_throttling/lock",
        evidence=["lock on a file", f"(PID {holder.pid})"],
        code="__enter__",
        fix={"setting": "lock", "text": ["lock"]},
    )
