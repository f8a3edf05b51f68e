"""The disk is nearly saturated, but prefetch keeps ahead of a slow step."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, step_ms=130)
    disk.slow_down(read_ms=12)
    lab.expect(job, "healthy", evidence=["prefetch hides it"])
