"""A slow disk, read by a pool of unnamed threads."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, threads=2)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
