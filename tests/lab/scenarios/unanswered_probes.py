"""With no probes, or no answers to them, the verdict says that it is a guess."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080")
    store.slow_down(25)
    opened = store.client.counter("Tcp", "ActiveOpens")
    guess = {"verdict": "endpoint_saturation/slow_server", "confidence": "low"}
    lab.expect(job, **guess, flags=["--no-probe"], evidence=["--no-probe"])
    assert store.client.counter("Tcp", "ActiveOpens") == opened, "it probed all the same"

    store.router.drop("forward", "tcp flags == syn")
    lab.expect(job, **guess, evidence=["0 of", "probes answered"])
