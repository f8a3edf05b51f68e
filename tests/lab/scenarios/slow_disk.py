"""The disk takes 12 ms for each read, one at a time."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
