"""Two Slurm jobs, of which one reads from a slow disk."""


def run(lab):
    disk = lab.disk()
    starved = lab.job(data=disk.data, cgroup=lab.cgroup("slurm/uid_0/job_4711/step_0"))
    healthy = lab.job(step_ms=80, cgroup=lab.cgroup("slurm/uid_0/job_4712/step_0"))
    disk.slow_down(read_ms=12)
    report = lab.diagnose(starved, healthy)
    lab.expect(starved, "endpoint_saturation/slow_device", report, id="slurm/4711")
    lab.expect(healthy, "healthy", report, id="slurm/4712")
