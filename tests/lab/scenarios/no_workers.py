"""A slow disk, read by the trainer itself."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, workers=0)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
