"""What a loop is starved of. `aim` is only an aim: the truth comes from the loop's own clock."""

import dataclasses

from lab.libraries.catalogue import LOOPS
from lab.network import SERVER
from lab.store import DELAYING_PORT

BUCKET = "bucket"
REFUSED_PERCENT = 15
CPU_BOUND = "client_throttling/cpu_bound"
VERDICT_OF_WRITES = {"save": "checkpoint/slow_write", "overhead": "trainer_overhead/blocking_call"}


@dataclasses.dataclass
class Fault:
    verdict: str  # with None, any but `healthy` is right
    options: dict  # for the loop
    prefix: list = ()  # for its command
    slow_down: object = None  # takes a multiple of the delay that ought to meet the aim


def lost_ms(case):
    return case.step_ms * case.aim / (1 - case.aim)


def sample_ms(case, readers):
    """The time for a sample that meets the aim. Workers hide a step's length of it."""
    return (readers * (case.step_ms + lost_ms(case)) if readers else lost_ms(case)) / case.batch


def request_ms(case):
    loop = LOOPS[case.loop]
    return sample_ms(case, loop.workers) / loop.requests


def preparation_ms(case):
    return sample_ms(case, min(LOOPS[case.loop].workers, 2)) if case.fault == "cpu" else 0


def served(lab):
    store = lab.store()
    return store, {"data": f"http://{SERVER}:{DELAYING_PORT}/{BUCKET}"}, store.client.prefix


def nothing(lab, case, verdict="healthy"):
    loop = LOOPS[case.loop]
    if loop.script == "s3_objects":  # it has no other source
        return Fault(verdict, *served(lab)[1:])
    output = {"output": lab.new_directory("output")} if loop.writes else {}
    return Fault(verdict, {"data": lab.dataset / BUCKET, **output})


def cpu(lab, case):
    """The fault is in the data, which is costly to prepare."""
    return nothing(lab, case, CPU_BOUND)


def mount(lab, case):
    loop = LOOPS[case.loop]
    slow = lab.mount("cached" if loop.format == "lmdb" else "direct")  # LMDB maps its file
    data = slow.path / BUCKET
    if loop.script in ["image_folder", "fit_lightning"]:  # slowfs cannot list a directory
        data = lab.new_directory("links")
        for file in (lab.dataset / BUCKET).glob("*/*"):
            link = data / file.parent.name / file.name
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(slow.path / file.relative_to(lab.dataset))
    return Fault(
        "endpoint_saturation/slow_filesystem",
        {"data": data},
        slow_down=lambda times: slow.slow_down(read_ms=times * request_ms(case)),
    )


def server(lab, case):
    store, *source = served(lab)
    return Fault(
        "endpoint_saturation/slow_server",
        *source,
        slow_down=lambda times: store.slow_down(times * request_ms(case)),
    )


def refusals(lab, case):
    store, *source = served(lab)
    store.slow_down(0, refused_percent=REFUSED_PERCENT)
    return Fault(None, *source)


def output(lab, case):
    loop, disk = LOOPS[case.loop], lab.disk()
    disk.write_through()
    delay_ms = (case.step_ms + lost_ms(case)) / loop.write_requests
    return Fault(
        VERDICT_OF_WRITES[loop.writes],
        {"data": lab.dataset / BUCKET, "output": disk.path / "output"},
        slow_down=lambda times: disk.slow_down(write_ms=times * delay_ms),
    )


FAULTS = {None: nothing, **{f.__name__: f for f in [cpu, mount, server, refusals, output]}}
