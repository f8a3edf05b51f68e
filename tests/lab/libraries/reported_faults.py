"""The faults and backdrops that only the loops of reported.py have."""

from lab.libraries.catalogue import LOOPS
from lab.libraries.faults import BUCKET, VERDICT_OF_WRITES, Fault, lost_ms, nothing
from lab.libraries.faults import request_ms, served
from lab.network import SERVER

LOST_PERCENT, UPLOAD_MS = 6, 900
HIDDEN_SHARE = 0.6  # of a step, that a batch's reads wait


def cold_disk(lab, case):
    """Without read-ahead the file stays out of the page cache, as a far larger one would."""
    disk = lab.disk()
    disk.tune("read_ahead_kb", 0)
    return Fault(
        "endpoint_saturation/slow_device",
        {"data": disk.data},
        slow_down=lambda times: disk.slow_down(read_ms=times * request_ms(case)),
    )


def look_ups(lab, case):
    slow = lab.mount("cached")
    return Fault(
        "metadata_overload/slow_metadata",
        {"data": slow.path / BUCKET},
        slow_down=lambda times: slow.slow_down(getattr_ms=times * request_ms(case)),
    )


def packet_loss(lab, case):
    store = lab.store()
    store.lose(LOST_PERCENT)
    source = {"data": f"http://{SERVER}/{BUCKET}"}
    return Fault("network_congestion/loss", source, store.client.prefix)


def collections(lab, case):
    """The fault is in the script."""
    return nothing(lab, case, "trainer_overhead/garbage_collection")


def new_workers(lab, case):
    """The fault is in the script."""
    return nothing(lab, case, "client_throttling/worker_startup")


def served_output(lab):
    store, source, prefix = served(lab)
    return store, {"data": lab.dataset / BUCKET, "output": source["data"]}, prefix


def tracker(lab, case):
    store, *target = served_output(lab)
    delay_ms = lost_ms(case) / LOOPS[case.loop].write_requests
    return Fault(
        VERDICT_OF_WRITES["overhead"],
        *target,
        slow_down=lambda times: store.slow_down(times * delay_ms),
    )


def slow_uploads(lab, case):
    store, *target = served_output(lab)
    store.slow_down(UPLOAD_MS)
    return Fault("healthy", *target)


def hidden_reads(lab, case):
    slow = lab.mount()
    slow.slow_down(read_ms=HIDDEN_SHARE * case.step_ms / case.batch / 2)  # two reads for a file
    return Fault("healthy", {"data": slow.path / BUCKET})


PLANTED = [cold_disk, look_ups, packet_loss, collections, new_workers, tracker]
REPORTED_FAULTS = {f.__name__: f for f in [*PLANTED, slow_uploads, hidden_reads]}
