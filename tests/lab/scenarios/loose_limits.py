"""A slow disk, in a cgroup whose limits are set but not in the way."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, cgroup=lab.cgroup("job"))
    job.cgroup.limit_reads(disk, iops=150)
    job.cgroup.limit_cpu(1.5)
    job.cgroup.limit_cache(256 << 20)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
