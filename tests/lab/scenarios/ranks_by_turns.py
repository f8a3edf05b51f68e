"""Eight ranks in lockstep, whose batches are late by turns. None loses much by itself."""

STACK = "plain"


def the_job_loses_far_more_than_any_rank(outcome):
    worst = max(rank["stall_ratio"] for rank in outcome.job["ranks"])
    outcome.require(outcome.job["stall_ratio"] > 2 * worst, "the ranks' stalls are not joined")


def run(lab):
    job = lab.job(ranks=8, lockstep=True, workers=1, step_ms=100, turn_ms=380)
    lab.expect(job, "unknown", check=the_job_loses_far_more_than_any_rank)
