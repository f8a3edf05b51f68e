"""A disk stopped answering the workers' libaio before whystall looked."""

from lab.system import wait_for

STACK = "plain"


def run(lab):
    disk = lab.disk()
    job = lab.job(access="queue", queue="aio", data=disk.data)
    disk.freeze()
    wait_for(disk.in_flight, "a request to hang")
    lab.expect(job, "endpoint_saturation/unresponsive")
