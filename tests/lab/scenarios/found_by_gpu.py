"""A slow disk under a job with no loader threads, which only its GPU gives away."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, workers=0, hold=lab.gpu_stand_in())
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
