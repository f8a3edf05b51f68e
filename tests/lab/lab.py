"""What a scenario or a kernel test works with. Everything it makes is undone when it closes."""

import contextlib
import dataclasses
import json
import os
import pathlib
import stat
import subprocess
import sys
import tempfile
import time

from lab.cgroups import Cgroup
from lab.gpu import Gpu
from lab.jobs import STACKS, Job
from lab.outcome import GUEST_TOLERANCE, TOLERANCE, compare, without_commands
from lab.storage import SlowDisk, SlowMount, make_dataset
from lab.store import Store
from lab.system import IS_GUEST, NOBODY, WHYSTALL, end_family, run
from lab.truth import Expected, JobTruth, Truth

# Long enough for prefetched batches to run out after a fault is planted.
SETTLE_SECONDS = 0.7


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    recording: pathlib.Path
    report: dict
    truth: Truth


class Lab(contextlib.AbstractContextManager):
    def __init__(self, stack="plain", seconds=4, seed=0):
        self.variables = {}
        self.stack = STACKS[stack]
        self.tolerance = GUEST_TOLERANCE if IS_GUEST else TOLERANCE
        self.seconds = seconds
        self.seed = seed  # for a scenario that varies when it is repeated
        self.diagnoses = []
        self.two_cpus = sorted(os.sched_getaffinity(0))[:2]
        self.first_cleanup = contextlib.ExitStack()
        self.cleanup = contextlib.ExitStack()
        self.directory = pathlib.Path(tempfile.mkdtemp(prefix="whystall-lab-"))
        self.cleanup.callback(self.directory.rmdir)
        run("mount", "-t", "tmpfs", "lab", self.directory)
        self.cleanup.callback(run, "umount", "--lazy", self.directory)
        self.dataset = make_dataset(self.new_directory("dataset"))
        self.log = self.cleanup.enter_context((self.directory / "log").open("ab"))

    def __exit__(self, failure, *_):
        with self.cleanup:
            if failure and issubclass(failure, Exception):
                sys.stderr.write((self.directory / "log").read_text(errors="replace"))
            self.first_cleanup.close()

    def new_directory(self, purpose):
        return pathlib.Path(tempfile.mkdtemp(prefix=purpose + "-", dir=self.directory))

    def environment(self, variables=None):
        ours = {"PYTHONDONTWRITEBYTECODE": 1, "TMPDIR": self.directory, **self.variables}
        return {**os.environ, **{name: str(v) for name, v in {**ours, **(variables or {})}.items()}}

    def spawn(self, command, cgroup=None, variables=None, **options):
        process = subprocess.Popen(
            [str(word) for word in command],
            env=self.environment(variables),
            start_new_session=True,
            preexec_fn=cgroup.join if cgroup else None,
            **{
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.DEVNULL,
                "stderr": self.log,
                **options,
            },
        )
        self.cleanup.callback(end_family, process)
        return process

    def cgroup(self, name):
        return Cgroup(self.cleanup, name)

    def disk(self):
        return SlowDisk(self)

    def mount(self, mode="direct"):
        return SlowMount(self, self.dataset, mode)

    def store(self, congestion=None):
        return Store(self, congestion)

    def gpu(self, **link):
        return Gpu(self, **link)

    def gpu_stand_in(self):
        """/dev/null under the name of a GPU's device file."""
        path = self.new_directory("dev") / "nvidia-uvm"
        os.mknod(path, stat.S_IFCHR | 0o600, os.stat("/dev/null").st_rdev)
        return path

    def job(self, **options):
        return Job(self, **options)

    def selectors(self, jobs):
        """The flags that select the jobs. There are none if whystall ought to find them."""
        if all(job.discoverable for job in jobs):
            return []
        return [f"--pid={process.pid}" for job in jobs for process in job.processes]

    def run_diagnose(self, *arguments, seconds=None):
        """It is recorded, so that a test that fails can keep what whystall saw."""
        file, started = self.new_directory("recording") / "recording.wsr", time.time()
        command = [WHYSTALL, "diagnose", "--json", "--record", file, *arguments]
        report = json.loads(run(*command, env=self.environment()))
        self.diagnoses.append(Diagnosis(file, report, Truth(seconds, started, time.time())))
        return self.diagnoses[-1]

    def diagnose(self, *jobs, seconds=None, flags=()):
        time.sleep(SETTLE_SECONDS)
        seconds = seconds or self.seconds
        window = [f"--duration={seconds}", *self.selectors(jobs)]
        done = self.run_diagnose(*window, *flags, seconds=seconds)
        if "--baseline" not in flags:
            expected = without_commands(done.report)
            assert self.replay(done.recording) == expected, "the replay differs from the report"
        return done.report

    def public_binary(self, program=WHYSTALL):
        """A copy that any user can run, since the checkout may be closed to them."""
        copy = self.directory / os.path.basename(program)
        if not copy.exists():
            run("install", "-m755", program, copy)
        return copy

    def replay(self, file, *flags):
        """Diagnoses a recording as a user with no privilege at all."""
        with open(file, "rb") as recording:
            command = [*NOBODY, self.public_binary(), "diagnose", "--json", "--from=-", *flags]
            return json.loads(run(*command, stdin=recording))

    def diagnose_during(self, *command, hosts=()):
        """A report has the interfaces only of the namespaces in which something is selected."""
        selectors = [f"--pid={host.pid}" for host in hosts]
        return self.run_diagnose(*selectors, "--", *command).report

    def has_expected(self):
        return any(diagnosis.truth.jobs for diagnosis in self.diagnoses)

    def save_diagnoses(self, stem, planted=None):
        """As STEM.1.wsr, STEM.1.json and so on."""
        for number, diagnosis in enumerate(self.diagnoses, 1):
            diagnosis.truth.planted = planted
            diagnosis.truth.save(diagnosis.recording, stem.with_name(f"{stem.name}.{number}"))

    def compare(self, job, report, expected):
        """If the report was recorded, the job's truth is put with the recording."""
        recorded = [one.truth for one in self.diagnoses if one.report is report]
        window = (recorded[0].started, recorded[0].ended) if recorded else (0, time.time())
        clocks = {pid: job.clock(pid).between(*window) for pid in job.trainers}
        truth = JobTruth(expected, self.stack.name, job.options, clocks)
        for one in recorded:
            one.jobs.append(truth)
        return compare(report, truth, self.tolerance)

    def expect(self, job, verdict, report=None, seconds=None, flags=(), **details):
        """Diagnoses the job, unless given a report, and fails unless the report is right.
        `verdict` and `details` are those of Expected."""
        report = report or self.diagnose(job, seconds=seconds, flags=flags)
        outcome = self.compare(job, report, Expected.of(verdict, **details))
        self.judge(outcome)
        return outcome

    def judge(self, outcome):
        assert not outcome.problems, outcome.describe()

    def expect_halved(self, before, job):
        """Following the advice must have halved the stall."""
        self.expect(job, None, stall_at_most=before.truth / 2)

    def run_advised_command(self, outcome):
        commands = [line for line in outcome.advice.splitlines() if line.startswith("echo ")]
        assert len(commands) == 1, f"no command in the advice: {outcome.advice}"
        assert f"/whystall-lab-{os.getpid()}/" in commands[0], "that cgroup is not the lab's"
        run("sh", "-c", commands[0])
