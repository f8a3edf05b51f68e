"""One worker cannot decode fast enough, while a CPU is idle."""

import re


def run(lab):
    job = lab.job(decode_ms=15, step_ms=80, workers=1)
    outcome = lab.expect(job, "client_throttling/cpu_bound", advice=["num_workers from 1 to"])
    job.stop()
    workers = int(re.search(r"num_workers from 1 to (\d+)", outcome.advice)[1])
    lab.expect_halved(outcome, lab.job(decode_ms=15, step_ms=80, workers=workers))
