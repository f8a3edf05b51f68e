"""The trainer itself touches the pages of a mapped file on a slow mount."""

STACK = "plain"


def run(lab):
    mount = lab.mount("cached")
    mount.slow_down(read_ms=40)  # from the start, or the file would soon be in the cache
    data, gpu = mount.path / "data", lab.gpu_stand_in()
    job = lab.job(data=data, access="mmap", workers=0, batch=2, sample_kib=4, hold=gpu)
    lab.expect(job, "endpoint_saturation/slow_filesystem", subject=mount.path)
