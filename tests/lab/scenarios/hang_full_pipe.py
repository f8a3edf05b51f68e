"""The trainer prints to a pipe whose reader has stopped."""

import signal
import subprocess


def run(lab):
    reader = lab.spawn(["cat"], stdin=subprocess.PIPE)
    with reader.stdin:
        job = lab.job(stdout=reader.stdin, print_bytes=8000)
    reader.send_signal(signal.SIGSTOP)
    job.await_standstill()
    lab.expect(
        job,
        "hang/elsewhere",
        seconds=6,
        hung=[{"role": "trainer", "waits_for": ["pipe", f"cat (PID {reader.pid})"]}],
        fix={"setting": "hang"},
    )
