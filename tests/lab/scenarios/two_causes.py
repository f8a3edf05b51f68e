"""Each sample takes 20 ms to read from a mount, and 10 ms to decode."""


def both_are_listed(outcome):
    reasons = [cause["reason"] for cause in outcome.job["verdict"]["causes"]]
    outcome.require(reasons == ["slow_filesystem", "cpu_bound"], f"the causes are {reasons}")


def run(lab):
    mount = lab.mount()
    job = lab.job(data=mount.path / "data", decode_ms=10)
    mount.slow_down(read_ms=20)
    lab.expect(job, "endpoint_saturation/slow_filesystem", hop_share=0.5, check=both_are_listed)
