"""A disk has stopped answering."""

from lab.system import wait_for


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.freeze()
    fewest = wait_for(disk.in_flight, "a request to hang")
    report = lab.diagnose(job)
    # None ends, but the filesystem can add one of its own at any time.
    counts = [f"{count} request" for count in range(fewest, disk.in_flight() + 1)]
    lab.expect(
        job,
        "endpoint_saturation/unresponsive",
        report,
        subject=disk.name,
        evidence=[counts, "in flight"],
    )
