"""Each sample takes 20 ms to read from a mount, and 10 ms to decode."""


def run(lab):
    mount = lab.mount()
    job = lab.job(data=mount.path / "data", decode_ms=10)
    mount.slow_down(read_ms=20)
    outcome = lab.expect(job, "endpoint_saturation/slow_filesystem", hop_share=0.5)
    reasons = [cause["reason"] for cause in outcome.job["verdict"]["causes"]]
    outcome.require(reasons == ["slow_filesystem", "cpu_bound"], f"the causes are {reasons}")
