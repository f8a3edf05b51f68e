"""With no probes, or no answers to them, the verdict says that it is a guess."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080")
    store.slow_down(25)
    opened = store.client.counter("Tcp", "ActiveOpens")
    outcome = lab.expect(job, "endpoint_saturation/slow_server", flags=["--no-probe"])
    outcome.require_confidence("low")
    outcome.require_words("--no-probe")
    outcome.require(store.client.counter("Tcp", "ActiveOpens") == opened, "it probed all the same")

    store.router.drop("forward", "tcp flags == syn")
    outcome = lab.expect(job, "endpoint_saturation/slow_server")
    outcome.require_confidence("low")
    outcome.require_words("0 of", "probes answered")
