"""A thread decodes from a mapping that is in the cache, so it never reads or waits."""

STACK = "plain"


def run(lab):
    job = lab.job(threads=1, access="mmap", sample_kib=512, compress=True, hold=lab.gpu_stand_in())
    lab.expect(job, "client_throttling/cpu_bound")
