"""A healthy job whose step is a wait that times out while its worker is running."""

import os


def run(lab):
    job = lab.job(step="poll", step_ms=60, workers=1, decode_ms=4)
    # On one CPU the timer is sure to interrupt the worker at times.
    job.pin_to(min(os.sched_getaffinity(0)))
    lab.expect(job, "healthy")
