"""Persistent workers keep up, but refill a shuffle buffer for a second at each epoch."""


def not_told_to_keep_its_workers(outcome):
    settings = [fix["setting"] for fix in outcome.job["verdict"].get("fixes", [])]
    outcome.require("persistent_workers" not in settings, "the workers are persistent already")


def run(lab):
    lab.expect(
        lab.job(shuffle=200, decode_ms=5, epoch_batches=60, persistent=True),
        "client_throttling/cpu_bound",
        seconds=11,  # three epochs
        evidence=["in pauses"],
        code="burn",
        check=not_told_to_keep_its_workers,
    )
