"""Each batch is a NumPy array of 24 MiB, which is pickled and sent through a pipe."""

# The workers preempt the trainer inside next(), which its clock counts and a stall does not.
TOLERANCE = 0.05


def run(lab):
    lab.expect(
        lab.job(numpy_mib=24),
        "client_throttling/hand_off",
        evidence=[["pickl", "pipe"]],
        fix={"setting": "hand_off", "text": ["tensor"]},
    )
