"""A narrow link under cubic, HTTPS and asyncio, and narrow from the start."""

from lab.network import SERVER


def run(lab):
    store = lab.store("cubic")
    store.router.narrow("to_client", "20mbit")
    job = store.job(f"https://{SERVER}", client="asyncio")
    lab.expect(job, "network_congestion/queueing", subject=f"{SERVER}:443")
