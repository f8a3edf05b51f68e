"""nginx has stopped, before whystall looks. Its kernel still answers."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job()
    store.stop()
    lab.expect(
        job,
        "endpoint_saturation/unresponsive",
        subject=f"{SERVER}:80",
        evidence=["the network is up"],
    )
