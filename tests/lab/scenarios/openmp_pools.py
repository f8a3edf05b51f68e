"""Each worker augments in a pool of 32 OpenMP threads, on two CPUs."""

# The pools preempt the trainer inside next(), which its clock counts and a stall does not.
TOLERANCE = 0.05


def run(lab):
    shape = {"prefix": ["taskset", "-c", ",".join(map(str, lab.two_cpus))], "augment": True}
    job = lab.job(**shape, environment={"OMP_NUM_THREADS": 32})
    outcome = lab.expect(
        job,
        "client_throttling/oversubscription",
        evidence=["threads"],
        fix={"setting": "OMP_NUM_THREADS", "to": 1},
    )
    job.stop()
    lab.expect_halved(outcome, lab.job(**shape, environment={"OMP_NUM_THREADS": 1}))
