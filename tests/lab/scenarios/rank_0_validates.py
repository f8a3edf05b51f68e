"""After short steps, rank 0 validates for a minute while the other two wait at a barrier."""


def run(lab):
    job = lab.job(ranks=3, workers=1, step_ms=100, interlude="validate", at_step=35)
    lab.expect(job, "healthy", seconds=9)
