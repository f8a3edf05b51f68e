"""The daemon behind a FUSE mount has stopped."""


def run(lab):
    mount = lab.mount()
    job = lab.job(data=mount.path / "data")
    mount.freeze()
    # Longer than the five seconds after which PyTorch's wait times out and starts again.
    lab.expect(job, "endpoint_saturation/unresponsive", subject=mount.path, seconds=7)
