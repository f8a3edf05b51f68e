"""A slow disk, under workers started with spawn."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, start_method="spawn")
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
