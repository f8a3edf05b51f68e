"""Workers fetch over loopback TCP from a server outside the job, which reads a slow mount."""

from lab.helpers import start_server

STACK = "plain"


def run(lab):
    mount = lab.mount()
    job = lab.job(access="socket", data=start_server(lab, reads=mount.path / "data", over_tcp=True))
    mount.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_filesystem", subject=mount.path)
