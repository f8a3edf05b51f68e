"""A FUSE mount takes 25 ms for each read."""


def run(lab):
    mount = lab.mount()
    job = lab.job(data=mount.path / "data")
    mount.slow_down(read_ms=25)
    lab.expect(job, "endpoint_saturation/slow_filesystem", subject=mount.path)
