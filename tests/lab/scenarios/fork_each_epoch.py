"""A slow disk, under workers that are forked anew every two seconds."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, epoch_batches=20)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
