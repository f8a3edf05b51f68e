"""A healthy job that waits in each step for a thread, which at times wakes a worker's thread."""

STACK = "plain"


def run(lab):
    lab.expect(lab.job(step="autograd", step_ms=100), "healthy")
