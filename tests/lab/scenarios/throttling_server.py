"""nginx starts each reply at once, and then doles it out."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    lab.expect(
        store.job(f"http://{SERVER}/throttled"),
        "endpoint_saturation/slow_server",
        subject=f"{SERVER}:80",
    )
