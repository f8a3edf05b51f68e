"""Eight busy processes share the job's CPUs."""


def run(lab):
    job = lab.job(decode_ms=4)
    job.pin_to(*lab.two_cpus)
    for _ in range(8):
        lab.spawn(["taskset", "-c", ",".join(map(str, lab.two_cpus)), "sha256sum", "/dev/zero"])
    lab.expect(job, "client_throttling/cpu_contention", evidence=["sha256sum"])
