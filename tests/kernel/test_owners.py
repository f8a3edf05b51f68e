"""Ordinary users ask the agent about their own jobs, and learn nothing of anyone else's."""

import json
import os
import subprocess
import time

import pytest

from lab.agent import NO_DISCOVERY, Agent
from lab.jobs import NAMED
from lab.marked import MARKED_PORT, MARKER, MarkedJob, inflated, outputs_of
from lab.neighbours import ask, stall_and_truth
from lab.network import SERVER
from lab.system import WHYSTALL, as_user, end_family, run, wait_for

ALICE, BOB = 41001, 41002

# As root: runs a command with the given PID, which takes clone3().
WITH_PID = """
import ctypes, os, signal, struct, sys
wanted = ctypes.c_int(int(sys.argv[1]))
terms = struct.pack("11Q", 0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1, 0)
child = ctypes.PyDLL(None).syscall(435, terms, len(terms))
assert child >= 0
os.waitpid(child, 0) if child else os.execvp(sys.argv[2], sys.argv[2:])
"""

HOLD_LOCK = f"""
import fcntl, sys, time
def {MARKER}_holds(file):
    fcntl.flock(file, fcntl.LOCK_EX)
    time.sleep(0.6)
    fcntl.flock(file, fcntl.LOCK_UN)
file = open(sys.argv[1])
while True:
    {MARKER}_holds(file)
    time.sleep(0.1)
"""


class User:
    def __init__(self, lab, agent, number, prefix=(), cgroup=None):
        self.lab, self.agent, self.number, self.cgroup = lab, agent, number, cgroup
        self.program = [*as_user(number), *prefix, lab.public_binary()]

    def start(self, command, *flags, **options):
        words = [*self.program, command, self.agent.flag, *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return self.lab.spawn(words, self.cgroup, **pipes, **options)

    def attempt(self, *words, **options):
        process = self.start(*words, **options)
        out, errors = process.communicate(timeout=40)
        return process.returncode, out, errors

    def ask(self, *words, **options):
        status, out, errors = self.attempt(*words, "--json", **options)
        assert status == 0, errors
        return json.loads(out)

    def jobs(self, *flags, **options):
        return [job["id"] for job in self.ask("diagnose", *flags, **options)["jobs"]]

    def incident(self):
        return (
            wait_for(lambda: self.agent.incidents(), "an incident", 40)
            and wait_for(
                lambda: time.sleep(1) or self.ask("incidents")["incidents"], "their incident", 20
            )[0]
        )


def slurm_job(lab, user, number, name="resnet", **options):
    return lab.job(
        user=user,
        name_hex=NAMED,
        cgroup=lab.cgroup(f"slurm/uid_{user}/job_{number}/step_0"),
        environment={"SLURM_JOB_ID": number, "SLURM_JOB_NAME": name},
        **options,
    )


def stalled_job(lab, user, number, **options):
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    return slurm_job(lab, user, number, data=mount.path / "data", **options)


def await_stalls(agent, *jobs):
    for job in jobs:
        agent.wait_for(lambda s: s.total("stall_seconds_total", workload=job) > 2, job)


def bobs_marked_job(lab):
    store, shared = lab.store(), lab.mount()
    store.slow_down(10)
    shared.slow_down(read_ms=20)
    variables = {"SLURM_JOB_NAME": MARKER, "SLURM_JOB_ID": 7, "SLURM_JOB_USER": MARKER}
    variables.update(SLURM_ARRAY_JOB_ID=6, SLURM_ARRAY_TASK_ID=1)
    cgroup = f"slurm/uid_{BOB}/job_7/step_0"
    return MarkedJob(lab, store, shared, as_user(BOB), cgroup, variables), shared


def assert_nothing_of_bob(*texts):
    for text in texts:
        for mark in [MARKER, f"uid_{BOB}", "slurm/7", f"{SERVER}:{MARKED_PORT}"]:
            assert mark not in text, text[max(text.find(mark) - 200, 0) :][:400]


@pytest.mark.quick
def test_an_owner_gets_roots_answer_for_their_job_and_nothing_of_another(lab):
    agent = Agent(lab, config="recorder: {after: 0}")
    _, shared = bobs_marked_job(lab)
    job = slurm_job(lab, ALICE, 5, data=shared.path / "data")
    await_stalls(agent, "slurm/5", "slurm/7")
    alice = User(lab, agent, ALICE)

    report = alice.ask("diagnose", "--duration=2")
    stall, truth = stall_and_truth(job, report)
    assert stall == pytest.approx(truth, abs=lab.tolerance)
    [hers], [roots] = report["jobs"], ask(agent, "--job=5", "--last=2")["jobs"]
    assert (hers["id"], hers["name"], hers["owner"]) == ("slurm/5", "resnet", str(ALICE))
    for field in ["reason", "subject"]:
        assert hers["verdict"][field] == roots["verdict"][field]
    assert hers["verdict"]["subject"] == str(shared.path)

    outputs, _ = outputs_of(lab, agent.flag, "--last=1h", program=alice.program)
    assert_nothing_of_bob(*outputs.values())
    assert MARKER in outputs_of(lab, agent.flag, "--last=1h")[0]["recording"]
    watching = alice.start("top")
    top = "".join(watching.stdout.readline() for _ in range(3))
    summary = alice.ask("summary")
    assert "slurm/5" in top and (summary["id"], summary["others"]) == ("slurm/5", [])
    assert_nothing_of_bob(top, json.dumps(summary))

    job.stop()
    incident = alice.incident()
    assert incident["job"] == "slurm/5"
    [past] = alice.ask("diagnose", "--from", incident["file"])["jobs"]
    assert past["verdict"]["subject"] == str(shared.path)


def test_no_selector_and_no_error_tells_a_second_user_of_the_firsts_job(lab):
    agent = Agent(lab, config="recorder: {after: 0}")
    marked, _ = bobs_marked_job(lab)
    await_stalls(agent, "slurm/7")
    alice, pid, cgroup = User(lab, agent, ALICE), marked.process.pid, marked.cgroup.cpu
    assert User(lab, agent, BOB).jobs("--last=2", f"--job={MARKER}") == ["slurm/7"]

    def assert_like_what_is_not_there(words, there, absent):
        status, out, errors = alice.attempt(*words, there)
        time.sleep(1)  # she may ask once a second
        value, other = (flag.partition("=")[2] for flag in [there, absent])
        assert status in (2, 3) and not out
        assert (status, out, errors.replace(value, other)) == alice.attempt(*words, absent)

    for there, absent in [
        ("--job=7", "--job=8"),
        ("--job=6_1", "--job=6_2"),
        (f"--job={MARKER}", "--job=okapi"),
        (f"--job=process/{pid}", "--job=process/4194303"),
        (f"--pid={pid}", "--pid=4194303"),
        (f"--cgroup={cgroup}", f"--cgroup={cgroup}x"),
    ]:
        assert_like_what_is_not_there(["diagnose", "--duration=0.2"], there, absent)
        assert_like_what_is_not_there(["diagnose", "--last=1h"], there, absent)
        if there.startswith("--job"):
            assert_like_what_is_not_there(["summary"], there, absent)

    time.sleep(8)
    for flags in [["--last=1h"], ["--duration=1", "--cgroup=/"]]:
        outputs, _ = outputs_of(lab, agent.flag, *flags, program=alice.program)
        assert_nothing_of_bob(*outputs.values())
    claimed = alice.attempt("diagnose", "--json", "--duration=1", variables={"SLURM_JOB_ID": 7})
    assert MARKER not in claimed[1] and str(pid) not in claimed[1]
    assert alice.attempt("summary", variables={"SLURM_JOB_ID": 7})[0] == 2

    end_family(marked.process)
    file = User(lab, agent, BOB).incident()["file"]
    assert alice.ask("incidents")["incidents"] == []
    assert_like_what_is_not_there(["diagnose"], f"--from={file}", f"--from={file}x")


def test_a_pid_that_was_anothers_brings_nothing_with_it(lab):
    agent = Agent(lab)
    marked, _ = bobs_marked_job(lab)
    await_stalls(agent, "slurm/7")
    alice, pid = User(lab, agent, ALICE), marked.process.pid
    file = lab.new_directory("alice") / "live.wsr"
    os.chown(file.parent, ALICE, ALICE)
    live = alice.start("record", "--duration=4", f"--output={file}")
    wait_for(file.exists, "the recording")
    end_family(marked.process)
    lab.spawn(["/usr/bin/python3", "-c", WITH_PID, pid, *as_user(ALICE), "sleep", "60"])
    wait_for(
        lambda: os.path.exists(f"/proc/{pid}") and os.stat(f"/proc/{pid}").st_uid == ALICE, "it"
    )
    time.sleep(2)  # the agent has then let go of the number, but not of all that was kept under it

    for flags in [["--duration=1"], ["--last=1h"]]:
        outputs, _ = outputs_of(lab, agent.flag, f"--pid={pid}", *flags, program=alice.program)
        assert_nothing_of_bob(*outputs.values())
        assert SERVER not in outputs["recording"] and "sleep" in outputs["recording"]
    assert live.wait(20) == 0
    assert_nothing_of_bob(inflated(file))


def test_namespaces_of_ones_own_gain_nothing_and_a_pod_is_not_the_host(lab):
    logs, uid = lab.new_directory("logs"), "a" * 32
    (logs / "pods" / f"vision_bert_{uid}").mkdir(parents=True)
    agent = Agent(lab, config=f"path: {{pod_logs: {logs}}}")
    pod = lab.cgroup(f"kubepods/pod{uid}")
    bobs = stalled_job(lab, BOB, 7)
    stalled_job(lab, ALICE, 5)
    lab.job(user=ALICE, name_hex=NAMED, cgroup=pod, nap_ms=20)
    await_stalls(agent, "slurm/5", "slurm/7", "k8s/vision/bert")

    own_users = ["unshare", "--user", "--map-root-user"]
    own_pids = [*own_users, "--pid", "--fork", "--mount-proc"]
    for prefix in [[], own_users, ["unshare", f"--map-user={BOB}"], own_pids]:
        alice = User(lab, agent, ALICE, prefix)
        assert alice.jobs("--last=2") == ["slurm/5"]
        assert alice.ask("summary")["others"] == []
        for selector in ["--job=7", f"--pid={bobs.trainers[0]}", "--job=vision/bert"]:
            status, out, _ = alice.attempt("diagnose", "--duration=0.2", selector)
            assert status in (2, 3) and not out
    assert User(lab, agent, ALICE, cgroup=pod).jobs("--last=2") == ["k8s/vision/bert"]


def test_with_no_selection_an_owner_in_an_allocation_means_that_job(lab):
    agent = Agent(lab)
    first, _ = stalled_job(lab, ALICE, 5), stalled_job(lab, ALICE, 6)
    stalled_job(lab, BOB, 7)
    await_stalls(agent, "slurm/5", "slurm/6", "slurm/7")
    alice = User(lab, agent, ALICE)
    assert sorted(alice.jobs("--last=2")) == ["slurm/5", "slurm/6"]
    assert alice.jobs("--duration=1", variables={"SLURM_JOB_ID": 6}) == ["slurm/6"]
    adopted = User(lab, agent, ALICE, cgroup=first.cgroup)  # as by pam_slurm_adopt
    assert adopted.jobs("--last=2") == ["slurm/5"] and adopted.ask("summary")["id"] == "slurm/5"

    recording = lab.directory / "all.wsr"
    ask(agent, "--last=2", f"--record={recording}")
    for words in [["diagnose", "--duration=1"], ["diagnose", "--last=1m"], ["summary"]]:
        status, _, errors = alice.attempt(*words, "--job=resnet")
        assert status == 2 and f"2 jobs are called 'resnet': 5 (of {ALICE}) and 6" in errors
    for flags in [["--duration=1"], ["--last=1m"], ["--no-agent"], [f"--from={recording}"]]:
        with pytest.raises(RuntimeError, match="3 jobs are called 'resnet'"):
            ask(agent, "--job=resnet", *flags)
    assert User(lab, agent, BOB).jobs("--duration=1", "--job=resnet") == ["slurm/7"]


def hog_cpus(lab):
    job = slurm_job(lab, ALICE, 5, decode_ms=4)
    job.pin_to(*lab.two_cpus)
    hog = lab.directory / MARKER
    run("install", "-m755", "/usr/bin/sha256sum", hog)
    command = [*as_user(BOB), "taskset", "-c", ",".join(map(str, lab.two_cpus)), hog, "/dev/zero"]
    return job, [lab.spawn(command, lab.cgroup(f"slurm/job_7{n}")) for n in range(6)]


def hog_disk(lab):
    disk = lab.disk()
    job = slurm_job(lab, ALICE, 5, data=disk.data)
    disk.slow_down(read_ms=4)
    hog = lab.directory / MARKER
    run("install", "-m755", "/usr/bin/dd", hog)
    command = [*as_user(BOB), hog, f"if={disk.data}", "of=/dev/null", "bs=4k", "iflag=direct"]
    return job, [lab.spawn(command, lab.cgroup(f"slurm/uid_{BOB}/job_7")) for _ in range(5)]


def hold_lock(lab):
    path = lab.directory / "cache.lock"
    path.touch()
    path.chmod(0o666)
    job = slurm_job(lab, ALICE, 5, lock="file", lock_file=path)
    script = lab.directory / f"{MARKER}.py"
    script.write_text(HOLD_LOCK)
    return job, [lab.spawn([*as_user(BOB), "/usr/bin/python3", script, path])]


def leave_pipe_unread(lab):
    program = lab.directory / MARKER
    run("install", "-m755", "/usr/bin/sleep", program)
    reader = lab.spawn([*as_user(BOB), program, "600"], stdin=subprocess.PIPE)
    with reader.stdin:
        return slurm_job(lab, ALICE, 5, stdout=reader.stdin, print_bytes=2000), [reader]


@pytest.mark.alone
@pytest.mark.parametrize(
    "plant, reason",
    [
        (hog_cpus, "cpu_contention"),
        (hog_disk, "noisy_neighbour"),
        (hold_lock, "lock"),
        (leave_pipe_unread, "elsewhere"),
    ],
)
def test_a_neighbour_at_fault_is_another_job(lab, plant, reason):
    agent = Agent(lab, config="recorder: {after: 0}")
    job, neighbours = plant(lab)
    alice = User(lab, agent, ALICE)
    agent.wait_for(lambda s: s.select("verdict", workload="slurm/5", reason=reason), reason)
    outputs, _ = outputs_of(lab, agent.flag, "--duration=4", program=alice.program)
    assert json.loads(outputs["json"])["jobs"][0]["verdict"]["reason"] == reason
    assert "another job" in outputs["text"]
    assert MARKER in run(WHYSTALL, "diagnose", agent.flag, "--job=5", "--last=4")

    job.stop()
    incident = alice.incident()
    opened, _ = outputs_of(lab, agent.flag, f"--from={incident['file']}", program=alice.program)
    # The epilog asks as root, and hands the answer to the owner.
    summaries = [
        alice.attempt("summary", "--json")[1],
        run(WHYSTALL, "summary", agent.flag, "--job=5"),
    ]
    texts = [*outputs.values(), *opened.values(), json.dumps(incident), *summaries]
    assert_nothing_of_bob(*texts)
    assert not [one for one in neighbours for text in texts if f"PID {one.pid}" in text]


def test_an_owners_requests_are_bounded_and_keep_nobody_else_out(lab):
    agent = Agent(lab, NO_DISCOVERY)
    users = [User(lab, agent, ALICE + number) for number in range(5)]
    for user in users[:3]:
        for _ in range(4):
            user.start("top").stdout.readline()
    assert "4 commands of yours already" in users[0].attempt("diagnose", "--last=1")[2]
    assert users[3].attempt("diagnose", "--last=1")[0] == 0  # in the place of someone's fourth
    assert ask(agent, "--last=1")["jobs"] == []

    began = time.monotonic()
    answers = [users[4].attempt("incidents") for _ in range(60)]
    assert 30 <= [status for status, *_ in answers].count(0) <= 32 + time.monotonic() - began
    assert any("too often" in errors for *_, errors in answers)
    assert users[3].attempt("incidents")[0] == 0


def test_turning_owners_off_ends_their_commands(lab):
    agent = Agent(lab, NO_DISCOVERY, config="control: {owners: true}")
    alice = User(lab, agent, ALICE)
    top = alice.start("top")
    top.stdout.readline()
    agent.reload("control: {owners: false}")
    assert "only root and the members" in top.communicate(timeout=20)[1] and top.returncode == 3
    for words in [["diagnose"], ["summary"], ["incidents"]]:
        assert alice.attempt(*words)[0] == 3
