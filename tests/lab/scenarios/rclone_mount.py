"""rclone mounts the store. First the server is slow, and then the link."""

from lab.network import SERVER


def run(lab):
    store = lab.store()
    mount = store.mount_with_rclone(f"http://{SERVER}/delayed")
    job = lab.job(data=mount / "files", access="files")
    store.slow_down(25)
    lab.expect(
        job, "endpoint_saturation/slow_server", subject=f"{SERVER}:80", evidence=[str(mount)]
    )

    store.slow_down(0)
    store.router.narrow("to_client", "15mbit")
    lab.expect(job, "network_congestion/queueing", subject=f"{SERVER}:80")
