"""Workers read a slow FUSE mount with libaio. The same context reads a sound disk too."""

STACK = "plain"


def run(lab):
    mount, disk = lab.mount(), lab.disk()
    job = lab.job(access="queue", queue="aio", data=mount.path / "data", beside=disk.data)
    mount.slow_down(read_ms=25)
    lab.expect(job, "endpoint_saturation/slow_filesystem", subject=mount.path)
