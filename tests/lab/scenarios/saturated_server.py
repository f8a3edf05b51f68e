"""Other clients keep nginx's one worker busy compressing."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job()
    fetch = [
        "curl",
        "--silent",
        "--noproxy",
        "*",
        "--compressed",
        "http://127.0.0.1/costly?[1-9999]",
    ]
    for _ in range(2):
        store.server.spawn(fetch)
    lab.expect(job, "endpoint_saturation/slow_server", subject=f"{SERVER}:80")
