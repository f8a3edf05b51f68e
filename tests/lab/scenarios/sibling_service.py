"""The worker fetches through a pipe from another child of the trainer, which sleeps."""

from lab.helpers import make_pipes, storage_is_not_ruled_out

STACK = "plain"


def run(lab):
    job = lab.job(access="sibling", data=make_pipes(lab), sibling_ms=100, batch=1, workers=1)
    lab.expect(job, "unknown", check=storage_is_not_ruled_out)
