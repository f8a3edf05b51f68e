"""A slow disk, under workers that are not the trainer's children."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, start_method="forkserver", epoch_batches=400)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
