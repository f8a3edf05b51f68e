"""Workers read two mounts through one io_uring. One is slow, and then the other."""

STACK = "plain"


def run(lab):
    mount, disk = lab.mount(), lab.disk()
    job = lab.job(access="queue", queue="ring", data=mount.path / "data", beside=disk.data)
    mount.slow_down(read_ms=25)
    lab.expect(job, "endpoint_saturation/slow_filesystem", subject=mount.path)
    mount.slow_down()
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
