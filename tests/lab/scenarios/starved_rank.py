"""One rank of four reads from a slow disk. The others wait for it in gloo."""


def only_rank_2_stalls(outcome):
    stalled = [rank["rank"] for rank in outcome.job["ranks"] if rank["stall_ratio"] > 0.2]
    outcome.require(stalled == [2], f"ranks {stalled} are stalled")


def run(lab):
    disk = lab.disk()
    job = lab.job(ranks=4, odd_rank=2, odd_data=disk.data, step_ms=60)
    disk.slow_down(read_ms=20)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name, check=only_rank_2_stalls)
