"""nginx answers at once, over HTTPS."""

from lab.network import SERVER


def not_probed(outcome):
    outcome.require(outcome.probes == 0, "a healthy job's server was probed")


def run(lab):
    store = lab.store()
    lab.expect(store.job(f"https://{SERVER}"), "healthy", check=not_probed)
