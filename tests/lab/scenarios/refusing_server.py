"""The server answers 40% of requests with a 503, and the workers back off."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    job = store.job(f"http://{SERVER}:8080", client="retrying")
    store.slow_down(0, refused_percent=40)
    lab.expect(
        job,
        "endpoint_saturation/backoff",
        subject=f"{SERVER}:8080",
        evidence=[f"{SERVER}:8080", ["sleep", "slept"]],
        code="get",
        fix={"setting": "backoff"},
    )
