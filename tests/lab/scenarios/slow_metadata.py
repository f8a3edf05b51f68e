"""Small files on a FUSE mount that takes 6 ms to look at each."""


def run(lab):
    mount = lab.mount("cached")
    job = lab.job(data=mount.path / "files", access="files")
    mount.slow_down(getattr_ms=6)
    lab.expect(job, "metadata_overload/slow_metadata", subject=mount.path)
