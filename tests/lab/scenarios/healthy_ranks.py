"""Two ranks, with nothing wrong."""


def run(lab):
    lab.expect(lab.job(ranks=2, step_ms=100), "healthy")
