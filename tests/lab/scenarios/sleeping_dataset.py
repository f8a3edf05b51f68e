"""The dataset's own code sleeps, which no resource explains."""


def run(lab):
    lab.expect(lab.job(nap_ms=25), "unknown")
