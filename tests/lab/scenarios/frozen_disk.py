"""A disk has stopped answering."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.freeze()
    outcome = lab.expect(job, "endpoint_saturation/unresponsive", subject=disk.name)
    in_flight = sum(map(int, (disk.sysfs / "inflight").read_text().split()))
    outcome.require_words(f"{in_flight} request", "in flight")
