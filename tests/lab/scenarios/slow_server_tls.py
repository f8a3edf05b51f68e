"""A slow server behind nginx and TLS, read through asyncio."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job(f"https://{SERVER}/delayed", client="asyncio")
    store.slow_down(25)
    lab.expect(job, "endpoint_saturation/slow_server", subject=f"{SERVER}:443")
