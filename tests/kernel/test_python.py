"""The python collector, on programs whose stacks are known."""

import dataclasses
import json
import pathlib
import re
import subprocess
import time

import pytest

from kernel.test_privileges import AGENT_USER, without
from lab.agent import Agent
from lab.jobs import WORKLOAD
from lab.system import BUILD, CACHE, IS_GUEST, WHYSTALL, as_user, descendants, run, wait_for

SCENES = WORKLOAD / "stack_scenes.py"
DEBIAN = pathlib.Path("/usr/bin/python3")
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
MOST_FRAMES = 160
SECONDS = 10 if IS_GUEST else 1.6
OTHERS_OFF = [f"--no-collector.{name}" for name in "block discovery net nfs fuse cuda".split()]


def from_conda(*versions):
    return [pytest.param(version, marks=pytest.mark.may_not_run) for version in versions]


def python_of(version):
    if version == "debian":
        return DEBIAN
    python = CACHE / f"conda-python{version}/bin/python{version}"
    if not python.exists():
        pytest.skip(f"could not run: Python {version} takes micromamba")
    return python


def fields_of(text):
    return dict(word.split("=") for word in text.split()[1:])


@dataclasses.dataclass
class Sample:
    fields: dict
    stack: tuple  # of (file, line, name, is a generator), the outermost first
    phases: dict

    @classmethod
    def parse(cls, line):
        head, *calls = line.split(" | ")
        pattern = r"(.*):(\d+):(\S+)( generator)?(?: phase=(\d))?"
        found = [re.fullmatch(pattern, call).groups() for call in calls]
        stack = tuple((file, int(at), name, bool(yields)) for file, at, name, yields, _ in found)
        return cls(fields_of(head), stack, {one[2]: int(one[4]) for one in found if one[4]})

    @property
    def names(self):
        return [name.rpartition(".")[2] for _, _, name, _ in self.stack]

    def is_in(self, function):
        return self.names[-1:] == [function]


class Recorded:
    def __init__(self, file):
        self.file = file
        lines = run(BUILD / "recording", "stacks", file).splitlines()
        self.ticks = [fields_of(line) for line in lines if line.startswith("tick")]
        self.unread = [line.partition(" | ")[2] for line in lines if line.startswith("unread")]
        self.samples = [Sample.parse(line) for line in lines if line.startswith("sample")]

    def slices(self, kind, tid):
        """The fields of a thread's lines of one kind: "slice" or "wait"."""
        lines = run(BUILD / "recording", "waits", self.file).splitlines()
        found = [fields_of(line) for line in lines if line.split()[0] == kind]
        return [fields for fields in found if fields["tid"] == str(tid)]


class Scene:
    def __init__(self, lab, *command, name, **options):
        self.lab, self.folder = lab, lab.new_directory("scene")
        self.folder.chmod(0o777)
        self.process = lab.spawn([*command, SCENES, name, self.folder], **options)
        wait_for(lambda: (self.folder / "ready").exists() or self.process.poll(), "the scene")
        self.pid = [self.process.pid, *descendants(self.process.pid)][-1]

    def record(self, *flags, whystall=(WHYSTALL,), seconds=SECONDS):
        file = self.lab.directory / f"{self.folder.name}.wsr"
        window = [f"--pid={self.pid}", f"--duration={seconds}"]
        with file.open("wb") as output:
            command = [*whystall, "record", "--output=-", *window, *OTHERS_OFF, *flags]
            subprocess.run(command, stdout=output, stderr=self.lab.log, check=True)
        assert self.process.poll() is None, "the job has ended"
        return Recorded(file)


def true_stacks(folder):
    def shortened(file, *rest):
        return (re.sub(r".*/lib/python3\.\d+/", "", file), *rest)

    lines = (folder / "stacks").read_text().splitlines()
    return {tuple(shortened(*call) for call in json.loads(line)) for line in lines}


def check_nothing_is_invented(samples, truth):
    """A sample can be anywhere in the two innermost functions, but how it got there is known."""
    ways = {(stack[:-1], stack[-1][2]) for stack in truth}
    for sample in samples:
        if sample.is_in("asleep") or sample.is_in("running"):
            assert (sample.stack[:-1], sample.stack[-1][2]) in ways


def check_against_traceback(scene, recorded):
    truth = true_stacks(scene.folder)
    check_nothing_is_invented(recorded.samples, truth)
    for state, function in [("timer", "asleep"), ("running", "running")]:
        seen = {one.stack for one in recorded.samples if one.fields["state"] == state}
        assert {stack for stack in truth if stack[-1][2] == function} - seen == set()
    assert recorded.unread == []
    assert recorded.ticks[-1]["read"] == recorded.ticks[-1]["clocked"] == str(scene.pid)


@pytest.mark.parametrize(
    "version",
    [pytest.param("debian", marks=[pytest.mark.quick, pytest.mark.guest_too])]
    + from_conda(*VERSIONS),
)
def test_stacks_equal_tracebacks(lab, version):
    scene = Scene(lab, python_of(version), name="known")
    check_against_traceback(scene, scene.record())


@pytest.mark.may_not_run
def test_a_program_that_lies_above_its_libraries(lab):
    scene = Scene(lab, "prlimit", "--stack=unlimited", python_of("3.12"), name="known")
    check_against_traceback(scene, scene.record())


EMBEDDING = """
extern long PyCode_Type[];
int Py_BytesMain(int, char**);
int main(int count, char** words) { return PyCode_Type[0] ? Py_BytesMain(count, words) : 1; }
"""


def embedding(lab, version):
    """A command that runs Python from its shared library. Debian's lets the program have its own
    copy of PyCode_Type."""
    home, program = python_of(version).parents[1], lab.directory / "embedding"
    libraries = sorted(home.glob("lib/libpython3.*.so.1.0"))
    libraries += sorted(home.glob("lib/*-linux-gnu/libpython3.*.so.1.0"))
    if not libraries:
        pytest.skip("could not run: there is no shared libpython")
    flags = [] if version == "debian" else ["-fPIC", f"-Wl,-rpath,{libraries[0].parent}"]
    run(
        "cc", "-xc", "-", "-xnone", libraries[0], *flags, "-o", program, input=EMBEDDING, stdin=None
    )
    return ["env", f"PYTHONHOME={home}", program]


@pytest.mark.parametrize("version", from_conda("debian", "3.9", "3.14"))
def test_a_shared_libpython(lab, version):
    scene = Scene(lab, *embedding(lab, version), name="known")
    check_against_traceback(scene, scene.record())


def test_a_job_whose_pids_and_files_are_its_own(lab):
    private = lab.new_directory("private")
    script = 'mount -t tmpfs job "$0"; cp "$1" "$0/trainer"; shift; exec "$0/trainer" "$@"'
    confined = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", script, private, DEBIAN]
    scene = Scene(lab, *confined, name="known", variables={"PYTHONHOME": "/usr"})
    assert not list(private.iterdir())
    check_against_traceback(scene, scene.record())


@pytest.mark.guest_too
@pytest.mark.parametrize("missing", [[], ["SYS_ADMIN"]], ids=["all", "without_sys_admin"])
def test_it_reads_another_users_job_with_the_units_capabilities(lab, missing):
    """The chart has the same ones. tests/vm/systemd.sh tries the real unit."""
    scene = Scene(lab, *as_user(4343, "DAC_OVERRIDE"), DEBIAN, name="known")
    whystall = [*as_user(AGENT_USER, *without(*missing)), lab.public_binary()]
    recorded = scene.record(whystall=whystall)
    is_paranoid = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    if missing and is_paranoid and recorded.unread:
        assert "CAP_SYS_ADMIN" in recorded.unread[-1] and not recorded.ticks[-1]["clocked"]
        assert any(sample.is_in("asleep") for sample in recorded.samples)
    else:
        check_against_traceback(scene, recorded)


def test_without_the_privilege_to_read_a_job_it_says_so(lab):
    scene = Scene(lab, DEBIAN, name="known")
    whystall = [*as_user(AGENT_USER, "BPF", "PERFMON"), lab.public_binary()]
    recorded = scene.record(whystall=whystall, seconds=0.5)
    assert not recorded.samples and "read its memory" in recorded.unread[-1]


def test_samples_account_for_cpu_time_and_for_each_place_of_a_sleep(lab):
    scene = Scene(lab, DEBIAN, name="known")
    recorded = scene.record(seconds=3)
    clocked = [one.fields for one in recorded.samples if one.fields["state"] == "running"]
    first, last = float(clocked[0]["time"]), float(clocked[-1]["time"])
    assert first < 0.3 and 50 < len(clocked) / (last - first) < 190
    slices = [one for one in recorded.slices("slice", scene.pid) if float(one["time"]) >= first]
    ran = sum(float(one["ran"]) for one in slices)
    assert sum(float(one["ran"]) for one in clocked) == pytest.approx(ran, rel=0.1)

    stacks_at = {}
    for sample in recorded.samples:
        if sample.fields["state"] == "timer":
            stacks_at.setdefault(sample.fields["place"], []).append(sample.stack)
    assert all(len(set(stacks)) == 1 and len(stacks) <= 4 for stacks in stacks_at.values())
    places = [one["place"] for one in recorded.slices("wait", scene.pid) if one["kind"] == "timer"]
    assert set(places[len(places) // 4 :]) == stacks_at.keys()


@pytest.mark.parametrize("version", from_conda(*VERSIONS))
def test_waits_for_the_gil_are_marked(lab, version):
    scene = Scene(lab, python_of(version), name="contended")
    waits = scene.record(seconds=0.7).slices("wait", scene.pid)
    marked = {one["kind"] for one in waits if one["marks"] == "gil"}
    assert marked and marked <= {"thread", "unanswered"}
    assert any(one["kind"] == "timer" for one in waits)


@pytest.mark.parametrize("version", from_conda(*VERSIONS))
def test_garbage_collection_is_seen(lab, version):
    samples = Scene(lab, python_of(version), name="garbage").record(seconds=0.7).samples
    assert {one.names[-1] for one in samples if one.fields["gc"] == "1"} == {"collect"}
    assert any(one.is_in("running") for one in samples)


@pytest.mark.parametrize("version", ["debian", *from_conda("3.9", "3.14")])
def test_a_deep_stack_keeps_its_innermost_frames(lab, version):
    scene = Scene(lab, python_of(version), name="deep")
    samples = [one for one in scene.record(seconds=0.7).samples if one.is_in("asleep")]
    [truth] = [stack for stack in true_stacks(scene.folder) if stack[-1][2] == "asleep"]
    assert {(one.stack[:-1], one.fields["cut"]) for one in samples} == {
        (truth[-MOST_FRAMES:-1], "1")
    }


@pytest.mark.parametrize("version", ["debian", *from_conda("3.9", "3.14")])
def test_corrupt_frames_yield_no_stack(lab, version):
    scene = Scene(lab, python_of(version), name="corrupt")
    recorded = scene.record(seconds=0.9)
    assert not [one for one in recorded.samples if "while_corrupt" in one.names]
    assert any(one.is_in("asleep") for one in recorded.samples)
    check_nothing_is_invented(recorded.samples, true_stacks(scene.folder))
    assert "its frames could not be followed" in recorded.unread


def test_a_page_that_does_not_arrive_stops_neither_the_job_nor_whystall(lab):
    slow = lab.mount("cached")
    slow.slow_down(read_ms=4000)
    scene = Scene(lab, DEBIAN, name="paged_out", variables={"SLOW_FILE": str(slow.path / "data")})
    recorded = scene.record(seconds=3)
    assert "could not be read in time" in recorded.unread[-1]
    pauses = (scene.folder / "pauses").read_text().split()
    assert len(pauses) > 100 and max(map(float, pauses)) < 1


def test_a_layout_that_cannot_be_confirmed_is_not_read(lab):
    recorded = Scene(lab, DEBIAN, name="disguised").record()
    assert not recorded.samples and "not laid out as" in recorded.unread[-1]


@pytest.mark.parametrize("version", ["debian", *from_conda("3.9", "3.14")])
def test_code_at_a_reused_address_gets_no_other_codes_name(lab, version):
    recorded = Scene(lab, python_of(version), name="fleeting").record()
    samples = recorded.samples
    made = [(one, call) for one in samples for call in one.stack if call[2].startswith("made_")]
    for sample, (_, line, name, _) in made:
        assert sample.stack[-1][2] == name or name == f"made_{line}"
    # Each lives for a moment, so only those that are alive at a tick can be named.
    assert recorded.ticks[-1]["clocked"] and len(made) < 20


@pytest.mark.may_not_run
def test_processes_that_start_fork_exec_and_end(lab):
    folder, file = lab.new_directory("scene"), lab.directory / "family.wsr"
    command = [DEBIAN, SCENES, "family", folder, python_of("3.13")]
    run(WHYSTALL, "record", f"--output={file}", *OTHERS_OFF, "--", *command, env=lab.environment())
    recorded = Recorded(file)
    check_nothing_is_invented(recorded.samples, true_stacks(folder))

    def times_in(function):
        found = [one.fields for one in recorded.samples if function in one.names]
        return [float(one["time"]) for one in found], {one["tid"] for one in found}

    (parent, _), (before, child), (after, same) = map(times_in, ["in_parent", "in_child", "known"])
    assert min(parent) < 1.3 and max(before) < min(after) and child == same
    assert recorded.unread == []


def test_a_recording_holds_no_value_of_a_variable(lab):
    recorded = Scene(lab, DEBIAN, name="known").record(seconds=0.5)
    assert b"a-secret-value" not in unpacked(recorded.file)


def unpacked(file):
    """What each of the file's zstd frames holds."""
    packed, magic = file.read_bytes(), b"\x28\xb5\x2f\xfd"
    starts = [found.start() for found in re.finditer(re.escape(magic), packed)]
    command = ["zstd", "--decompress", "--stdout"]
    pieces = [subprocess.run(command, input=packed[at:], capture_output=True) for at in starts]
    whole = b"".join(piece.stdout for piece in pieces)
    assert b"Loader.__iter__" in whole, "the names were not unpacked"
    return packed + whole


def test_the_config_gives_functions_their_phases(lab):
    config = lab.directory / "whystall.yml"
    config.write_text('phases: {input: ["stack_scenes.py:__iter__"], logging: [json/]}')
    samples = Scene(lab, DEBIAN, name="known").record(f"--config.file={config}").samples
    phases = {name: phase for sample in samples for name, phase in sample.phases.items()}
    assert phases.pop("Loader.__iter__") == 1
    assert phases["loads"] == 4 and set(phases.values()) == {4} and "work" not in phases


def test_it_can_be_turned_off(lab):
    recorded = Scene(lab, DEBIAN, name="known").record("--no-collector.python", seconds=0.3)
    assert not recorded.ticks


@pytest.mark.alone
@pytest.mark.parametrize("decode_ms, rates", [(0, range(25, 45)), (10, range(80, 130))])
def test_the_agent_samples_closely_only_while_a_job_is_stalled(lab, decode_ms, rates):
    job = lab.job(workers=0, step="spin", step_ms=100, decode_ms=decode_ms)
    agent = Agent(lab, *lab.selectors([job]))
    agent.wait_for(lambda s: s.select("verdict"), "a verdict")
    time.sleep(5)
    file = lab.directory / "last.wsr"
    run(WHYSTALL, "record", agent.flag, "--last=3s", "--output", file)
    times = [
        float(one.fields["time"]) for one in Recorded(file).samples if float(one.fields["ran"])
    ]
    assert sum(one > times[-1] - 3 for one in times) // 3 in rates
    stall = json.loads(run(WHYSTALL, "diagnose", "--json", "--from", file))["jobs"][0][
        "stall_ratio"
    ]
    now = time.time()
    assert stall == pytest.approx(job.truth(job.trainers[0], "next", now - 4, now - 1), abs=0.05)
