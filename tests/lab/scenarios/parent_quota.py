"""The quota is on an ancestor of the job's cgroup."""

# The quota may run out with the trainer inside next(). Its clock counts that, and a stall does not.
TOLERANCE = 0.05


def run(lab):
    parent = lab.cgroup("pod")
    job = lab.job(decode_ms=7, cgroup=lab.cgroup("pod/container"))
    parent.limit_cpu(0.3)
    lab.expect(job, "client_throttling/cpu_quota", subject="/pod")
