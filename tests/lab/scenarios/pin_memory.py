"""A slow disk, with the pinning thread between workers and trainer."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, pin_memory=True)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
