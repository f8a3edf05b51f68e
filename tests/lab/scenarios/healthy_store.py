"""nginx answers at once, over HTTPS."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    outcome = lab.expect(store.job(f"https://{SERVER}"), "healthy")
    outcome.require(outcome.probes == 0, "a healthy job's server was probed")
