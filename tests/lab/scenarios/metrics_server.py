"""The trainer sends its metrics to a slow server after every step."""

from lab.network import SERVER

STACK = "plain"


def run(lab):
    store = lab.store()
    job = lab.job(host=store.client, metrics=f"http://{SERVER}:8080")
    store.slow_down(60)
    lab.expect(job, "trainer_overhead/blocking_call")
