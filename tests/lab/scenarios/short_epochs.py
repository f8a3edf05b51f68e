"""Epochs of eight batches, with eight workers forked for each."""

# New workers preempt the trainer inside next(), which its clock counts and a stall does not.
TOLERANCE = 0.08
SHAPE = {"epoch_batches": 8, "workers": 8, "step_ms": 20}


def run(lab):
    job = lab.job(**SHAPE)
    outcome = lab.expect(
        job, "client_throttling/worker_startup", advice=["persistent_workers=True"]
    )
    job.stop()
    lab.expect_halved(outcome, lab.job(**SHAPE, persistent=True))
