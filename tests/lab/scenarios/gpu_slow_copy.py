"""Each batch takes as long to copy from pageable memory as its kernels take to run."""


def run(lab):
    lab.gpu()
    job = lab.job(copy="pageable", copy_ms=50, step_ms=50, read_loss=True)
    lab.expect(
        job,
        "gpu_transfer/slow_copy",
        subject="gpu0",
        evidence=["pageable"],
        advice=["pin_memory=True"],
    )
