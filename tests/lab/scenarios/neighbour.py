"""fio keeps a disk busy that would otherwise be fast enough."""


def run(lab):
    disk = lab.disk()
    job = lab.job(data=disk.data, cgroup=lab.cgroup("job"))
    disk.slow_down(read_ms=4)
    lab.spawn(
        [
            "fio",
            "--name=neighbour",
            f"--filename={disk.data}",
            "--readonly",
            "--rw=randread",
            "--bs=64k",
            "--direct=1",
            "--ioengine=libaio",
            "--iodepth=4",
            "--time_based",
            "--runtime=300",
        ],
        lab.cgroup("neighbour"),
    )
    lab.expect(
        job,
        "endpoint_saturation/noisy_neighbour",
        subject=disk.name,
        evidence=["fio", "/neighbour"],
    )
