"""A thread that pickles takes the GIL whenever the trainer lets go of it."""

STACK = "plain"


def run(lab):
    lab.expect(lab.job(step="contended"), "trainer_overhead/gil")
