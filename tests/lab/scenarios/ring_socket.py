"""Workers wait in an io_uring for a server with a slow disk. The same ring reads a sound mount, and
always has a read of a very slow one in flight, which nobody waits for."""

from lab.helpers import start_server

STACK = "plain"


def run(lab):
    sound, slow, disk = lab.mount(), lab.mount(), lab.disk()
    job = lab.job(
        access="queue",
        queue="ring",
        data=sound.path / "data",
        background=slow.path / "data",
        ask=start_server(lab, reads=disk.data),
    )
    slow.slow_down(read_ms=800)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
