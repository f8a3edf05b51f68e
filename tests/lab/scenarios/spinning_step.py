"""A slow disk, under a trainer that spins in its step as CUDA does."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, step="spin")
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
