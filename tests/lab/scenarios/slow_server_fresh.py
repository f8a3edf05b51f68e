"""A slow server, over IPv6 with a new connection for each sample."""

from lab.network import SERVER_V6


def run(lab):
    store = lab.store()
    job = store.job(f"http://[{SERVER_V6}]/delayed", client="blocking", fresh=True)
    store.slow_down(25)
    lab.expect(
        job, "endpoint_saturation/slow_server", subject=f"[{SERVER_V6}]:80", evidence=["handshakes"]
    )
