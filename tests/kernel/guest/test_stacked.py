"""A stacked device's latency shows under the name that people mount, and each request once."""

import pytest

from kernel.test_block import blank_image
from lab.stacked import DelayedDisk, NvmeOverTcp, Stripe
from lab.storage import LoopDisk, make_image
from lab.system import run


def delayed_disk(lab, name, milliseconds):
    disk = DelayedDisk(lab, LoopDisk(lab, blank_image(lab)), name)
    disk.slow_down(milliseconds)
    return disk


def test_dm_md_and_nvme_multipath(lab):
    fast, slow = delayed_disk(lab, "fast", 0), delayed_disk(lab, "slow", 40)
    stripe = Stripe(lab, [fast, slow])
    remote = NvmeOverTcp(lab, delayed_disk(lab, "target", 30))
    run("blockdev", "--getsz", stripe.device)  # or the first open would read the partitions
    # Each read of the stripe is split between its members.
    read = "dd of=/dev/null iflag=direct count=20 status=none"
    script = f"{read} bs=128k if={stripe.device} && {read} bs=4k if={remote.device}"
    devices = {
        device["name"]: device for device in lab.diagnose_during("sh", "-c", script)["devices"]
    }

    for name, delay, size in [("md0", 0.04, 128), ("slow", 0.04, 64), ("nvme0n1", 0.03, 4)]:
        reads = devices[name]["ops"]["read"]
        print(name, reads)
        assert (reads["requests"], reads["bytes"]) == (20, 20 * size << 10), name
        assert reads["device"]["p50_seconds"] == pytest.approx(delay, abs=0.015), name
    assert devices["fast"]["ops"]["read"]["device"]["p50_seconds"] < 0.02
    assert devices["md0"]["members"] == ["fast", "slow"]
    assert [name for name in devices if name.startswith(("nvme", "dm-"))] == ["nvme0n1"]


@pytest.mark.quick
def test_a_job_on_a_volume_blames_it_and_then_its_limit(lab):
    volume = DelayedDisk(lab, LoopDisk(lab, make_image(lab)), "vg-data")
    job = lab.job(data=volume.mount() / "data", workers=1, sample_kib=4, cgroup=lab.cgroup("job"))
    volume.slow_down(30)
    lab.expect(job, "endpoint_saturation/slow_device", subject="vg-data", hop_share=0.6)
    volume.slow_down(0)
    job.cgroup.limit_reads(volume, iops=30)
    lab.expect(job, "client_throttling/io_limit", subject="/job")
