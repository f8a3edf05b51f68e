"""The GPU's link has trained at a quarter of its width. The copies are pinned and asynchronous."""


def not_told_to_pin(outcome):
    outcome.require("pin_memory" not in outcome.advice, "the memory is pinned already")


def run(lab):
    lab.gpu(generation=3, width=4)
    job = lab.job(copy="non_blocking", copy_ms=40, step_ms=50, read_loss=True)
    link = "PCIe 3.0 x4 where it could be PCIe 4.0 x16"
    lab.expect(
        job, "gpu_transfer/slow_copy", subject="gpu0", evidence=[link], check=not_told_to_pin
    )
