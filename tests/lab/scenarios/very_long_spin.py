"""A healthy job that spins for 20 s in each step, as CUDA does. None ends in the window."""


def run(lab):
    lab.expect(lab.job(step="spin", step_ms=20_000, warm_batches=1), "healthy", seconds=10)
