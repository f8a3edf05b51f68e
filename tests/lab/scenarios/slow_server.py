"""The server takes 25 ms, which TCP takes for the round trip; and then 100 ms."""

from lab.network import SERVER


def probed_a_little(outcome):
    most = 10 * round(outcome.job["observed_seconds"])
    outcome.require(0 < outcome.probes <= most, f"{outcome.probes} probes")


def not_probed(outcome):
    outcome.require(outcome.probes == 0, "its ACKs had settled it, yet it was probed")


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080")
    for milliseconds, check in [(25, probed_a_little), (100, not_probed)]:
        store.slow_down(milliseconds)
        lab.expect(
            job,
            "endpoint_saturation/slow_server",
            subject=f"{SERVER}:8080",
            confidence="high",
            check=check,
        )
