"""PyTorch's workers with a /dev/shm that is too small for their batches."""

import pytest

from lab.jobs import STACKS, torch_stacks

pytestmark = pytest.mark.alone
BATCHES_OF_4_MIB = {"sample_kib": 512}


@pytest.fixture(autouse=True)
def pytorch(lab):
    lab.stack = STACKS[torch_stacks()[-1]]


def with_dev_shm(size):
    script = f'mount -t tmpfs -o size={size} shm /dev/shm && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


def verdict_on(lab, job, seconds=3):
    [found] = lab.diagnose(job, seconds=seconds)["jobs"]
    return found["verdict"]


def test_a_batch_that_was_lost_for_want_of_room_calls_for_more(lab):
    # This collate_fn leaves the move to /dev/shm to the feeder thread, which drops what fails.
    options = {"drop_batch": 10**9, "workers": 3, "step_ms": 100, **BATCHES_OF_4_MIB}
    job = lab.job(prefix=with_dev_shm("14m"), warm_batches=1, **options)
    job.await_standstill()
    verdict = verdict_on(lab, job, seconds=6)
    fix = verdict["fixes"][0]
    assert (verdict["reason"], fix["setting"]) == ("in_loader", "shared_memory")
    assert fix["from"] == 14 << 20
    job.stop()
    assert verdict_on(lab, lab.job(prefix=with_dev_shm(fix["to"]), **options))["cause"] == "healthy"


@pytest.mark.parametrize("size, is_told", [("14m", True), ("2g", False)])
def test_more_workers_come_with_more_room_where_it_is_short(lab, size, is_told):
    job = lab.job(prefix=with_dev_shm(size), workers=1, decode_ms=8, **BATCHES_OF_4_MIB)
    fix = verdict_on(lab, job)["fixes"][0]
    assert fix["setting"] == "num_workers"
    assert ("raise /dev/shm" in fix["text"]) == is_told
