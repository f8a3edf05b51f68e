"""Eight busy processes share the job's CPUs."""

# The hogs preempt the trainer inside next(), which its clock counts and a stall does not.
TOLERANCE = 0.04


def run(lab):
    job = lab.job(decode_ms=4)
    job.pin_to(*lab.two_cpus)
    for _ in range(8):
        lab.spawn(["taskset", "-c", ",".join(map(str, lab.two_cpus)), "sha256sum", "/dev/zero"])
    lab.expect(job, "client_throttling/cpu_contention", evidence=["sha256sum"])
