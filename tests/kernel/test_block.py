import json
import time

import pytest

from lab.agent import NO_DISCOVERY, Agent
from lab.storage import LoopDisk, SlowMount, witness_completions
from lab.system import IS_GUEST, run

pytestmark = pytest.mark.aside
# Columns of /sys/block/*/stat, which is the disk's line of /proc/diskstats.
REQUESTS = {"read": 0, "write": 4, "flush": 15}
SECTORS = {"read": 2, "write": 6}
DISCARDS = 11


def blank_image(lab):
    image = lab.new_directory("image") / "disk"
    run("truncate", "--size=64M", image)
    return image


def slow_raw_disk(lab):
    image = blank_image(lab)
    mount = SlowMount(lab, image.parent, serial=True)
    return LoopDisk(lab, mount.path / image.name, "--direct-io=on"), mount


def fio_command(disk, *options):
    return [
        "fio",
        "--name=load",
        f"--filename={disk.device}",
        "--direct=1",
        "--ioengine=libaio",
        "--output-format=json",
        *options,
    ]


def device_in(report, disk):
    return next(device for device in report["devices"] if device["name"] == disk.name)


@pytest.mark.parametrize(
    "scheduler, throttling",
    [
        pytest.param("none", True, id="none-wbt", marks=pytest.mark.quick),
        pytest.param("none", False, id="none-no-wbt"),
        pytest.param("mq-deadline", True, id="mq-deadline-wbt"),
        pytest.param("mq-deadline", False, id="mq-deadline-no-wbt", marks=pytest.mark.guest_too),
    ],
)
def test_counts_and_bytes_agree_with_diskstats(lab, scheduler, throttling):
    disk = LoopDisk(lab, blank_image(lab))
    disk.tune("scheduler", scheduler)
    disk.tune("wbt_lat_usec", 2000 if throttling else 0)
    time.sleep(0.3)  # udev, where there is one, reads a new device
    agent = Agent(lab, NO_DISCOVERY)
    before = [int(word) for word in (disk.sysfs / "stat").read_text().split()]

    run(*fio_command(disk, "--rw=randrw", "--bsrange=4k-256k", "--iodepth=32", "--io_size=400M"))
    run(
        *fio_command(disk, "--rw=write", "--iodepth=64", "--iodepth_batch=16", "--size=16M")
    )  # merges
    run(*fio_command(disk, "--rw=randwrite", "--fsync=1", "--size=2M"))  # empty flushes
    run(*fio_command(disk, "--rw=randwrite", "--sync=1", "--size=2M"))  # writes that carry one
    run(*fio_command(disk, "--rw=write", "--direct=0", "--end_fsync=1", "--size=16M"))  # writeback
    # Debian's kernels hide no completion, and bpftrace is slow to start on an emulated CPU.
    witnessed = (
        (lambda: 64) if IS_GUEST else witness_completions(lab, disk, "args->nr_sector == 2048")
    )
    run("blkdiscard", "--force", "--step=1M", disk.device)
    time.sleep(2.5)

    after = [int(word) for word in (disk.sysfs / "stat").read_text().split()]
    scrape = agent.scrape()
    for op, column in REQUESTS.items():
        expected = after[column] - before[column]
        assert expected > 0
        for metric, labels in [
            ("block_requests_total", {}),
            ("block_latency_seconds_count", {"stage": "device"}),
        ]:
            found = scrape.total(metric, device=disk.name, op=op, **labels)
            print(f"{op} {metric}: {found:.0f} of {expected}")
            assert found == pytest.approx(expected, rel=0.01)
    for op, column in SECTORS.items():
        found = scrape.total("block_bytes_total", device=disk.name, op=op)
        print(f"{op} bytes: {found:.0f} of {(after[column] - before[column]) * 512}")
        assert found == pytest.approx((after[column] - before[column]) * 512, rel=0.01)
    # There are too few of these for a share to allow for a hidden one, so they are counted exactly.
    discards = {"device": disk.name, "op": "discard"}
    found = scrape.total("block_requests_total", **discards)
    assert 48 < witnessed() <= found <= after[DISCARDS] - before[DISCARDS] == 64
    assert scrape.total("block_latency_seconds_count", stage="device", **discards) == found
    assert scrape.total("block_bytes_total", **discards) == found * (1 << 20)
    assert scrape.total("block_in_flight_requests", device=disk.name) == 0
    assert scrape.dropped_events() == 0


@pytest.mark.parametrize(
    "settings",
    [{}, {"wbt_lat_usec": 0}, {"wbt_lat_usec": 0, "iostats": 0}],
    ids=["default", "no-wbt", "no-iostats"],
)
def test_percentiles_agree_with_fio(lab, settings):
    disk, mount = slow_raw_disk(lab)
    for setting, value in settings.items():
        disk.tune(setting, value)
    mount.slow_down(read_ms=8, tail_every=25, tail_ms=60)
    output = lab.directory / "fio.json"
    report = lab.diagnose_during(
        *fio_command(disk, "--rw=randread", "--iodepth=2", "--runtime=5", f"--output={output}")
    )
    theirs = json.loads(output.read_text())["jobs"][0]["read"]["clat_ns"]["percentile"]
    ours = device_in(report, disk)["ops"]["read"]["device"]
    for name, key in [("p50_seconds", "50.000000"), ("p99_seconds", "99.000000")]:
        print(f"{name}: {ours[name]:.4f} against fio's {theirs[key] / 1e9:.4f}")
        assert ours[name] == pytest.approx(theirs[key] / 1e9, rel=0.15)


@pytest.mark.parametrize("throttling", [True, False], ids=["wbt", "no-wbt"])
def test_time_behind_a_full_device_is_queue_time(lab, throttling):
    disk, mount = slow_raw_disk(lab)
    depth = int((disk.sysfs / "mq/0/nr_tags").read_text())
    disk.tune("scheduler", "mq-deadline")
    disk.tune("nr_requests", 2 * depth)
    disk.tune("nomerges", 2)
    disk.tune("wbt_lat_usec", 2000 if throttling else 0)
    mount.slow_down(read_ms=1)
    report = lab.diagnose_during(
        *fio_command(disk, "--rw=randread", f"--iodepth={depth * 3 // 2}", "--runtime=4")
    )
    reads = device_in(report, disk)["ops"]["read"]
    # A third of the requests are always in the queue, and two thirds in the device.
    assert 0.2 < reads["queue"]["p50_seconds"] / reads["device"]["p50_seconds"] < 0.9


def test_each_cgroup_gets_its_own_bytes(lab):
    disk = LoopDisk(lab, blank_image(lab))
    agent = Agent(lab, NO_DISCOVERY)
    readers = [  # at once, so that the owner keeps changing
        lab.spawn(
            fio_command(disk, "--rw=read", f"--size={size}M", f"--rate={size}M"), lab.cgroup(name)
        )
        for name, size in [("first", 8), ("second", 24)]
    ]
    assert [reader.wait() for reader in readers] == [0, 0]
    time.sleep(2.5)
    owners = {
        labels["cgroup"].rpartition("/")[2]: value
        for labels, value in agent.scrape().select("block_owner_bytes_total", device=disk.name)
    }
    assert (owners["first"], owners["second"]) == pytest.approx((8 << 20, 24 << 20), rel=0.01)


@pytest.mark.quick
def test_errors_are_a_finding(lab):
    disk, mount = slow_raw_disk(lab)
    time.sleep(0.3)
    mount.slow_down(fail=True)
    report = lab.diagnose_during(
        "dd", f"if={disk.device}", "of=/dev/null", "iflag=direct", "count=1"
    )
    assert device_in(report, disk)["ops"]["read"]["errors"] == 1
    assert [(f["kind"], f["subject"]) for f in report["findings"]] == [("block_errors", disk.name)]


def test_a_hung_request_shows_as_in_flight(lab):
    disk, mount = slow_raw_disk(lab)
    agent = Agent(lab, NO_DISCOVERY)
    mount.freeze()
    lab.spawn(fio_command(disk, "--rw=randread", "--iodepth=3"))
    agent.wait_for(
        lambda s: s.total("block_in_flight_requests", device=disk.name, op="read") >= 3,
        "three reads in flight",
    )


def test_the_agent_times_a_queue_that_keeps_no_issue_time(lab):
    disk = LoopDisk(lab, blank_image(lab))
    disk.tune("wbt_lat_usec", 0)
    agent = Agent(lab, NO_DISCOVERY)
    lab.spawn(fio_command(disk, "--rw=randread", "--rate_iops=100"))
    scrape = agent.wait_for(
        lambda s: s.total("block_latency_seconds_count", device=disk.name, stage="queue") > 50,
        "queue times",
    )
    assert scrape.total("block_latency_seconds_sum", device=disk.name, stage="queue") < 1
