"""The trainer uploads 8 MiB over a narrow link every 15 steps."""

from lab.network import SERVER

STACK = "plain"


def run(lab):
    store = lab.store()
    job = lab.job(host=store.client, checkpoint=f"http://{SERVER}:8080", checkpoint_by="upload")
    store.router.narrow("to_server", "80mbit")
    lab.expect(job, "checkpoint/slow_write")
