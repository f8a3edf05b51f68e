"""The trainer collects a large heap after every step."""

STACK = "plain"


def run(lab):
    lab.expect(lab.job(garbage=1_000_000), "trainer_overhead/garbage_collection")
