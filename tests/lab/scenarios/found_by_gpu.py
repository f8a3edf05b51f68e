"""A slow disk under a job with no loader threads, which only its GPU gives away."""

import os
import stat


def run(lab):
    # A stand-in for the GPU's device file: /dev/null under its name.
    gpu = lab.new_directory("dev") / "nvidia-uvm"
    os.mknod(gpu, stat.S_IFCHR | 0o600, os.stat("/dev/null").st_rdev)
    disk = lab.disk()
    job = lab.job(data=disk.data, workers=0, hold=gpu)
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
