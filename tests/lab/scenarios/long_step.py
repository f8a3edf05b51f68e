"""A healthy job whose step is a timed wait of over a second, while its workers are busy."""

STACK = "plain"


def run(lab):
    lab.expect(lab.job(workers=4, batch=1, nap_ms=2500, step="event", step_ms=1200), "healthy")
