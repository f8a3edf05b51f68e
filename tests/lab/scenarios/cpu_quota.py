"""The job needs over a core, and its quota is 0.3."""

# The quota may run out with the trainer inside next(). Its clock counts that, and a stall does not.
TOLERANCE = 0.05


def run(lab):
    job = lab.job(decode_ms=7, cgroup=lab.cgroup("job"))
    job.cgroup.limit_cpu(0.3)
    outcome = lab.expect(
        job, "client_throttling/cpu_quota", subject="/job", advice=["raise the CPU quota"]
    )
    lab.run_advised_command(outcome)
    lab.expect_halved(outcome, job)
