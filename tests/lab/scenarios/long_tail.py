"""A fast disk takes 400 ms for one read in 60."""


def tail_at_the_disk(outcome):
    outcome.require(outcome.job["most_variable_hop"] == "endpoint", "the tail is at the wrong hop")


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data)
    disk.slow_down(read_ms=1, tail_every=60, tail_ms=400)
    lab.expect(
        job,
        "endpoint_saturation/slow_device",
        subject=disk.name,
        evidence=["a few slow reads"],
        check=tail_at_the_disk,
    )
