"""`whystall diagnose --from`, against the planted fault and the loop's own clock.

The first test makes the claims of a live scenario. A replay has no noise, so the others can ask for
more than would be steady live. What they expect follows from the truth, never from an old answer.
"""

import statistics

import pytest

from lab.outcome import network_share
from lab.record import STEMS, files_of
from replay.recordings import JOBS, diagnose


# What the model is known to get wrong, by claim and job. Mending one fails its test until it is
# taken off this list.
KNOWN_MISSES = {
    ("workers", "draw_38.1"): "a thread is a worker only once the trainer has waited for it",
    ("confidence", "slow_server_no_workers.1"): "one dropped observation lowers the confidence",
}

CPU = {"cpu_quota", "cpu_contention", "cpu_bound", "cpu_affinity", "oversubscription"}
NETWORK = {"loss", "queueing", "distance", "rdma"}
DISK = {"slow_device", "noisy_neighbour", "io_limit", "slow_write"}
FILESYSTEM = {"slow_filesystem", "slow_metadata", "unresponsive", "recovery", "memory_pressure"}
# Overhead is not divided among resources: a slow disk can be what makes logging slow.
OVERHEAD = {"garbage_collection", "gil", "blocking_call"}
# What a verdict must not rule out if one of these reasons was planted.
SUSPECTS = {
    "CPU": CPU,
    "a CPU quota": {"cpu_quota"},
    "other users of the CPUs": {"cpu_contention"},
    "memory": {"memory_pressure"},
    "metadata": {"slow_metadata", "name_lookup"},
    "an I/O limit": {"io_limit"},
    "storage": DISK
    | FILESYSTEM
    | NETWORK
    | {"slow_server", "backoff", "host_network", "rpc_limit"},
    "the server": {"slow_server", "backoff"},
    "the network": NETWORK,
    "this node's network stack": {"host_network"},
    "copies to the GPU": {"slow_copy"},
}
# With these the job's own work is a real part of the stall: its own reads, its first batches,
# what it does with the lock, or making the batch that it hands over.
SHARED_BLAME = {"noisy_neighbour", "worker_startup", "lock", "hand_off"}


def each(jobs, claim=None):
    def case(job):
        miss = KNOWN_MISSES.get((claim, job.name))
        mark = pytest.mark.xfail(reason=miss, strict=True, raises=AssertionError)
        return pytest.param(job, id=job.name, marks=[mark] if miss else [])

    assert jobs, "no recording fits this test"
    return pytest.mark.parametrize("job", [case(job) for job in jobs])


TWO_FAULTS = {"two_causes.1", "slow_server_slight_loss.1"}


def has_one_fault(job):
    """A draw with two faults, or with one that is too weak to name, expects no share at a hop."""
    is_named = job.reason not in [None, "", "healthy", "unknown"] and not job.truth.expected.hung
    return is_named and job.truth.expected.hop_share > 0 and job.name not in TWO_FAULTS


# An emulated CPU is a fault of its own, and the details of a wrong verdict mean nothing.
REAL = [job for job in JOBS if not job.is_emulated and ("verdict", job.name) not in KNOWN_MISSES]
FAULTY = [job for job in REAL if has_one_fault(job)]
HEALTHY = [job for job in REAL if job.reason == "healthy"]
HUNG = [job for job in REAL if job.truth.expected.hung]
# A GPU's loss is known only for the whole window.
WITHOUT_GPU = [job for job in REAL if "copy" not in job.truth.options]
WORKERS_WAIT_FOR_A_HELPER = [
    job
    for job in JOBS
    if job.truth.options.get("access") in ["sibling", "socket"]
    and job.truth.options.get("workers", 2)
]


@each(JOBS, "verdict")
def test_the_verdict_and_the_figures_are_right(job):
    outcome = job.replay()
    assert not outcome.problems, outcome.describe()


@each(REAL)
def test_the_window_is_the_one_that_was_asked_for(job):
    outcome = job.replay()
    end, observed = outcome.report["end_unix_seconds"], outcome.job["observed_seconds"]
    assert observed == pytest.approx(job.window.seconds, abs=0.05)
    assert job.window.started <= end - observed and end <= job.window.ended


@each(JOBS)
def test_all_of_the_time_is_divided(job):
    parts = job.replay().job["time"]
    assert set(parts) == {
        "input",
        "checkpoint",
        "overhead",
        "other_ranks",
        "compute",
        "unexplained",
    }
    assert min(parts.values()) >= 0


@each(REAL, "workers")
def test_every_worker_is_found(job):
    options = job.truth.options
    started = options.get("threads") or options.get("workers", 2) * options.get("loaders", 1)
    assert {rank["workers"] for rank in job.replay().job["ranks"]} == {started}


@each(FAULTY, "confidence")
def test_a_lone_fault_is_named_with_confidence(job):
    verdict = job.replay().job["verdict"]
    assert verdict["confidence"] == (job.truth.expected.confidence or "high")


@each(FAULTY)
def test_a_lone_fault_gets_the_blame_with_evidence_and_advice(job):
    verdict = job.replay().job["verdict"]
    first, *others = verdict["causes"]
    assert first["reason"] == job.reason and first["evidence"] and first["advice"]
    assert first["share"] >= (0.6 if job.reason in SHARED_BLAME else 0.8)
    assert first["share"] + sum(cause["share"] for cause in others) <= 1 + 1e-6
    assert job.reason in SHARED_BLAME or not others


@each([job for job in FAULTY if job.reason in OVERHEAD])
def test_overhead_rules_nothing_out(job):
    assert job.replay().job["verdict"]["ruled_out"] == []


@each([job for job in FAULTY if job.reason not in OVERHEAD])
def test_what_was_planted_is_not_ruled_out_and_the_rest_is(job):
    cleared = set(job.replay().job["verdict"]["ruled_out"])
    assert not {name for name in cleared if job.reason in SUSPECTS.get(name, ())}
    for name in ["memory", "metadata"]:
        assert name in cleared or job.reason in SUSPECTS[name]
    for name in ["a CPU quota", "other users of the CPUs"]:
        assert {name, "CPU"} & cleared or job.reason in SUSPECTS[name]
    assert "storage" in cleared or job.reason not in CPU
    if job.name == "lustre_lossy_network.2":  # Lustre does not time its servers apart
        assert "the server" not in cleared
    else:
        assert "the server" in cleared or job.reason not in NETWORK
    if job.reason == "slow_server":  # a guess rules out nothing
        assert ("the network" in cleared) == (job.truth.expected.confidence != "low")


@each(WORKERS_WAIT_FOR_A_HELPER)
def test_a_stall_behind_a_helper_process_has_the_right_size(job):
    outcome = job.replay()
    assert outcome.measured == pytest.approx(outcome.truth, abs=job.tolerance)


@each(WORKERS_WAIT_FOR_A_HELPER, "cleared")
def test_storage_is_not_ruled_out_behind_a_helper_process(job):
    assert "storage" not in job.replay().job["verdict"]["ruled_out"]


@pytest.mark.parametrize(
    "name, network_ms, server_ms",
    [("nfs_both_at_once_are_split.1", 20, 60), ("links_a_long_clean_link_is_distance.1", 100, 0)],
)
def test_the_network_and_the_server_share_the_stall_as_planted(name, network_ms, server_ms):
    [job] = [job for job in JOBS if job.name == name]
    found = network_share(job.replay().job["hops"])
    assert found == pytest.approx(network_ms / (network_ms + server_ms), abs=0.05)


@each(FAULTY)
def test_a_long_stall_has_spells_with_its_reason(job):
    outcome = job.replay()
    reasons = {spell["reason"] for spell in outcome.job["spells"]}
    assert reasons == {job.reason} or (not reasons and outcome.truth < 0.25)


@each(HEALTHY)
def test_a_healthy_job_has_no_cause_and_no_spell(job):
    outcome = job.replay()
    assert outcome.job["verdict"]["causes"] == outcome.job["spells"] == []
    assert outcome.report["findings"] == []


@each(HEALTHY)
def test_a_healthy_job_names_no_code_and_passes_the_check(job):
    verdict = job.replay().job["verdict"]
    assert verdict["code"] == [] and verdict["hang"] is None
    if len(job.window.jobs) == 1:
        assert diagnose(job.file, "--check")[0] == 0


def test_a_hang_trips_the_check_at_any_threshold():
    statuses = {job.name: diagnose(job.file, "--check", "--threshold=0.99")[0] for job in HUNG}
    assert set(statuses.values()) == {4}, statuses


@each(FAULTY)
def test_the_code_is_ranked_and_no_setting_has_two_fixes(job):
    verdict = job.replay().job["verdict"]
    shares = [line["share"] for line in verdict["code"]]
    assert shares == sorted(shares, reverse=True) and sum(shares) <= 1 + 1e-3
    settings = [fix["setting"] for fix in verdict["fixes"]]
    assert settings and len(settings) == len(set(settings))


@each([job for job in FAULTY if job.reason not in ["unresponsive", "recovery"]])
def test_the_threshold_divides_at_the_loops_own_loss(job):
    lost, margin = job.replay().loss, 2 * job.tolerance
    for threshold, status in [(lost - margin, 4), (min(lost + margin, 0.99), 0)]:
        assert diagnose(job.file, "--check", f"--threshold={threshold:.3f}")[0] == status


@each(WITHOUT_GPU, "end")
def test_the_end_of_a_recording_agrees_with_the_clock_by_itself(job):
    outcome = job.replay("--last=2s")
    assert 2 <= outcome.job["observed_seconds"] < 3.1
    assert outcome.measured == pytest.approx(outcome.truth, abs=job.tolerance)


def test_most_errors_are_far_below_the_tolerance():
    outcomes = [job.replay() for job in REAL]
    errors = sorted(abs(outcome.measured - outcome.truth) for outcome in outcomes)
    median, tail = statistics.median(errors), errors[int(0.95 * len(errors))]
    print(f"{len(errors)} jobs: median {median:.4f}, p95 {tail:.4f}, worst {errors[-1]:.4f}")
    assert median <= 0.002 and tail <= 0.015


@pytest.mark.parametrize("case", STEMS)
def test_every_case_has_a_recording(case):
    suffixes = {file.suffix for file in files_of(STEMS[case])}
    assert suffixes == {".json", ".wsr"}, f"run: sudo scripts/record-scenarios {case}"


def test_every_known_miss_is_of_a_recorded_job():
    assert {name for _, name in KNOWN_MISSES} <= {job.name for job in JOBS}
