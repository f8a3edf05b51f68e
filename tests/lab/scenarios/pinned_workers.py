"""Four workers are pinned to one CPU, and the job has two."""

# The workers preempt the trainer inside next(), which its clock counts and a stall does not.
TOLERANCE = 0.04


def run(lab):
    on_two_cpus = ["taskset", "-c", ",".join(map(str, lab.two_cpus))]
    job = lab.job(prefix=on_two_cpus, workers=4, pin_workers=True, decode_ms=12, step_ms=60)
    outcome = lab.expect(
        job,
        "client_throttling/cpu_affinity",
        evidence=[["affinity", "mask", "pinned"]],
        fix={"setting": "cpu_affinity", "from": 1, "to": 2},
    )
    job.pin_to(*lab.two_cpus)
    lab.expect_halved(outcome, job)
