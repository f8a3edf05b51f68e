"""A disk has stopped answering."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.freeze()
    outcome = lab.expect(job, "endpoint_saturation/unresponsive", subject=disk.name)
    outcome.require_words("2 requests in flight")
