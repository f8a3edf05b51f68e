"""A long sync after each copy, and a GPU that then idles while the trainer's own code runs."""


def idle_for_other_reasons(outcome):
    idle = outcome.job["gpu_other_idle_seconds"] / outcome.job["gpu_seconds"]
    outcome.require(abs(idle - 0.4) < 0.1, f"idle for other reasons {idle:.2f} of the time")


def run(lab):
    lab.gpu()
    job = lab.job(copy="pinned", copy_ms=1, python_ms=40, step_ms=60)
    lab.expect(job, "healthy", evidence=["for another reason"], check=idle_for_other_reasons)
