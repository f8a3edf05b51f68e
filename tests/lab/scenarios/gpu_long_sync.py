"""The sync after each small copy waits for the last step's kernels. The GPU is always busy."""


def waits_in_copies(outcome):
    job = outcome.job
    in_copies = job["ranks"][0]["cuda"]["copy_seconds"] / job["observed_seconds"]
    outcome.require(in_copies > 0.6, f"the trainer is in its copies for only {in_copies:.2f}")
    outcome.require(job["hops"]["gpu_transfer"] is not None, "copies were not measured")


def run(lab):
    lab.gpu()
    lab.expect(lab.job(copy="pinned", copy_ms=1, step_ms=80), "healthy", check=waits_in_copies)
