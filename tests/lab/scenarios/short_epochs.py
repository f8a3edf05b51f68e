"""Epochs of eight batches, with four workers forked for each."""


def run(lab):
    job = lab.job(epoch_batches=8, workers=4, step_ms=30)
    outcome = lab.expect(job, "client_throttling/worker_startup")
    job.stop()
    persistent = "persistent_workers=True" in outcome.advice
    lab.expect_halved(outcome, lab.job(epoch_batches=8, workers=4, step_ms=30, persistent=persistent))
