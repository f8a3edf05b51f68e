"""Each worker polls, with short sleeps, while a thread of its own waits for a slow server."""

from lab.network import SERVER

STACK = "plain"


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080", shard_samples=16)
    store.slow_down(400)
    # No wake-up ties the polling to the download.
    subject = f"{SERVER}:8080"
    lab.expect(job, "endpoint_saturation/slow_server", subject=subject, confidence="medium")
