"""A healthy job compiles for a minute in its first step. The window is a part of that."""


def run(lab):
    job = lab.job(interlude="compile_model", at_step=1, warm_batches=1)
    job.await_standstill()
    lab.expect(job, "healthy", seconds=8)
