"""The quota is on an ancestor of the job's cgroup."""


def run(lab):
    parent = lab.cgroup("pod")
    job = lab.job(decode_ms=7, cgroup=lab.cgroup("pod/container"))
    parent.limit_cpu(0.3)
    lab.expect(job, "client_throttling/cpu_quota", subject="/pod")
