"""One worker of 16 reads from a slow mount, and the rest from memory."""


def run(lab):
    mount = lab.mount()
    job = lab.job(workers=16, odd_worker=5, odd_data=mount.path / "data", step_ms=20)
    mount.slow_down(read_ms=100)
    lab.expect(
        job,
        "endpoint_saturation/slow_filesystem",
        subject=mount.path,
        evidence=["one worker of 16"],
    )
