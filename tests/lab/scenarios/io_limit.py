"""The job's cgroup may read 80 times a second from a fast disk."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, cgroup=lab.cgroup("job"))
    job.cgroup.limit_reads(disk, iops=80)
    outcome = lab.expect(
        job, "client_throttling/io_limit", subject="/job", advice=["raise the limit"]
    )
    lab.run_advised_command(outcome)
    lab.expect_halved(outcome, job)
