"""A healthy job whose step is a sleep of 20 s. One of them ends in the window."""


def run(lab):
    lab.expect(lab.job(step_ms=20_000, warm_batches=1), "healthy", seconds=24)
