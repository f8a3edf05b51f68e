"""Ranks 8 and 9 on a slow mount. Each has a child that holds the GPU and has the same RANK."""

STACK = "plain"


def the_ranks_keep_their_numbers(outcome):
    numbers = [rank["rank"] for job in outcome.report["jobs"] for rank in job["ranks"]]
    outcome.require(numbers == [8, 9], f"the ranks are {numbers}")


def run(lab):
    mount, gpu = lab.mount(), lab.gpu_stand_in()
    job = lab.job(ranks=2, first_rank=8, data=mount.path / "data", hold=gpu, compile_server=True)
    mount.slow_down(read_ms=25)
    lab.expect(job, "endpoint_saturation/slow_filesystem", check=the_ranks_keep_their_numbers)
