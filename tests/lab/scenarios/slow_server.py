"""The server takes 25 ms, which TCP takes for the round trip; and then 100 ms."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080")
    store.slow_down(25)
    outcome = lab.expect(job, "endpoint_saturation/slow_server", subject=f"{SERVER}:8080")
    outcome.require_confidence("high")
    outcome.require(0 < outcome.probes <= 10 * lab.seconds, f"{outcome.probes} probes")

    store.slow_down(100)
    outcome = lab.expect(job, "endpoint_saturation/slow_server", subject=f"{SERVER}:8080")
    outcome.require_confidence("high")
    outcome.require(outcome.probes == 0, "its ACKs had settled it, yet it was probed")
