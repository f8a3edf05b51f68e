"""Workers fetch over a Unix socket from a server outside the job, which reads a slow disk."""

from lab.helpers import start_server

STACK = "plain"


def run(lab):
    disk = lab.disk()
    job = lab.job(access="socket", data=start_server(lab, reads=disk.data))
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
