"""Uprobes: exact counts, and a job that survives them."""

import json
import pathlib
import signal
import subprocess

import pytest

from lab.agent import Agent
from lab.gpu import LIBRARIES, TOOLKIT
from lab.jobs import WORKLOAD
from lab.system import BUILD, WHYSTALL, run, wait_for

ROUNDS = 1000  # of tools/cuda_calls.cpp, over its two threads
NOT_NEEDED = [f"--no-collector.{name}" for name in ["block", "discovery", "fuse", "net", "nfs"]]


def rounds_of(calls, size):
    return {"calls": calls * ROUNDS, "bytes": size * ROUNDS}


@pytest.mark.may_not_run
@pytest.mark.parametrize("runtime", ["cudart", "cudart_static"])
def test_calls_to_the_real_runtime_and_nccl_are_counted_exactly(lab, runtime):
    folders = [file.parent for file in TOOLKIT.glob("lib*/libnccl.so")]
    if not folders or not (folders[0] / "libcudart.so").exists():
        pytest.skip(f"could not run: {TOOLKIT} lacks libcudart or libnccl; set CUDA_HOME")
    program = lab.new_directory("real") / "calls"
    # A runtime that is linked in is looked for only in a process that has loaded a driver.
    driver = ["-Wl,--no-as-needed", LIBRARIES / "libcuda.so.1"] if "static" in runtime else []
    libraries = [f"-L{folders[0]}", f"-l{runtime}", "-lnccl", *driver]
    rpath = f"-Wl,-rpath={folders[0]}:{LIBRARIES}"
    run("g++", "-o", program, BUILD / "stand_in/libcuda_calls.a", *libraries, rpath)

    (job,) = lab.diagnose_during(program)["jobs"]
    cuda = job["ranks"][0]["cuda"]
    assert cuda["copies"] == {
        "to_device": rounds_of(2, (5 << 30) + 7),
        "to_host": rounds_of(1, 11),
        "on_device": rounds_of(1, 13),
        "inferred": rounds_of(1, 17),
    }
    assert cuda["syncs"] == 2 * ROUNDS
    assert cuda["collectives"] == {
        "all_reduce": rounds_of(1, 4000),
        "all_gather": rounds_of(1, 200),
        "reduce_scatter": rounds_of(1, 80),
        "broadcast": rounds_of(2, 15),
        "send": rounds_of(1, 20),
        "receive": rounds_of(1, 24),
    }
    assert cuda["copy_seconds"] > 0 and cuda["sync_seconds"] > 0
    assert job["hops"]["gpu_transfer"] is None  # with no GPU to set the calls against


def has_breakpoints(pid, name):
    """Whether its code differs from that of the file which it has mapped."""
    for line in pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines():
        if name in line and "r-xp" in line:
            span, _, offset, *_ = line.split()
            start, end = (int(address, 16) for address in span.split("-"))
            code = pathlib.Path(f"/proc/{pid}/map_files/{start:x}-{end:x}").read_bytes()
            with open(f"/proc/{pid}/mem", "rb") as memory:
                memory.seek(start)
                return memory.read(end - start) != code[int(offset, 16) :][: end - start]
    raise AssertionError(f"{name} is not loaded")


class Caller:
    """In a mount namespace of its own, and under seccomp."""

    def __init__(self, lab):
        script = ["/usr/bin/python3", "-IS", WORKLOAD / "cuda_caller.py"]
        self.process = lab.spawn(
            ["unshare", "--mount", *script, LIBRARIES, lab.new_directory("private")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.flag = f"--pid={self.process.pid}"
        self.do("nothing")

    def do(self, command, answer=b"done\n"):
        self.process.stdin.write(command.encode() + b"\n")
        self.expect(answer)

    def expect(self, answer):
        assert self.process.stdout.readline() == answer, f"it exited with {self.process.poll()}"

    def await_probes(self, agent):
        def were_hit():
            self.do("knock")
            return agent.scrape().select("cuda_calls_total")

        wait_for(were_hit, "the probes")

    def has_breakpoints(self, library="libcudart"):
        return has_breakpoints(self.process.pid, library)


@pytest.mark.guest_too
@pytest.mark.quick
def test_a_late_library_in_a_sandbox_is_counted_once_and_survives_a_killed_agent(lab):
    lab.gpu()
    caller, bystander = Caller(lab), Caller(lab)
    agent = Agent(lab, "--collector.cuda", caller.flag, *NOT_NEEDED)
    agent.wait_for(lambda s: s.select("trainer_seconds_total"), "the job")
    for process in [caller, bystander]:
        process.do("load")
    caller.await_probes(agent)
    for process in [bystander, caller]:
        process.do("calls")
    for library in ["libcudart", "libffi"]:
        assert caller.has_breakpoints(library) and not bystander.has_breakpoints(library)

    scrape = agent.wait_for(lambda s: s.total("cuda_calls_total", call="file_read") == 2, "calls")
    counted = {
        call: [scrape.total(f"cuda_{unit}_total", call=call) for unit in ["calls", "bytes"]]
        for call in ["copy_to_device", "copy_to_host", "file_read"]
    }
    assert counted == {
        "copy_to_device": [150, 50 * 1035],
        "copy_to_host": [50, 200],
        "file_read": [2, 8192],
    }
    agent.wait_for(lambda s: s.total("cuda_seconds_total", call="file_read") >= 0.04, "their time")

    caller.do("long", b"begun\n")
    agent.wait_for(lambda s: s.total("cuda_calls_total", call="copy_to_device") == 151, "a copy")
    agent.process.send_signal(signal.SIGKILL)
    agent.process.wait()
    caller.expect(b"done\n")
    caller.do("calls")
    for library in ["libcudart", "libffi"]:
        wait_for(lambda: not caller.has_breakpoints(library), "the probes to go")


def test_probes_with_no_hits_are_a_blind_spot_and_leave_with_diagnose(lab):
    lab.gpu()
    caller = Caller(lab)
    caller.do("load")
    report = json.loads(run(WHYSTALL, "diagnose", "--json", "--duration=1.5", caller.flag))
    (job,) = report["jobs"]
    assert job["ranks"][0]["cuda"]["libraries"] == ["libcuda.so.1", "libcudart-9f3.so.13"]
    assert job["hops"]["gpu_transfer"] is None and job["gpu_lost_seconds"] is None
    assert any("saw no copy" in spot["why"] for spot in report["blind_spots"])
    wait_for(lambda: not caller.has_breakpoints(), "the probes to go")
    caller.do("calls")


def test_the_agent_sets_no_probe_unless_it_is_asked_to(lab):
    lab.gpu()
    caller = Caller(lab)
    caller.do("load")
    agent = Agent(lab, caller.flag)
    scrape = agent.wait_for(lambda s: s.total("trainer_seconds_total") > 0.5, "the job")
    assert scrape.select("collector_up", collector="cuda")[0][1] == 0
    assert not caller.has_breakpoints()


def test_a_call_that_is_not_timed_still_counts_once(lab):
    lab.gpu()
    caller = Caller(lab)
    caller.do("load")
    agent = Agent(lab, "--collector.cuda", caller.flag, config="cuda: {time_calls: false}")
    caller.await_probes(agent)
    caller.do("calls")
    scrape = agent.wait_for(lambda s: s.total("cuda_calls_total", call="file_read") == 2, "calls")
    assert scrape.total("cuda_bytes_total", call="copy_to_device") == 50 * 1035
    assert not scrape.select("cuda_seconds_total")
    assert not caller.has_breakpoints("libffi")


def test_a_call_site_that_is_busy_or_in_no_file_is_left_alone(lab):
    lab.gpu()
    caller = Caller(lab)
    caller.do("load")
    agent = Agent(lab, "--collector.cuda", caller.flag, *NOT_NEEDED)
    caller.await_probes(agent)
    assert caller.has_breakpoints("libffi")
    caller.do("others")
    assert not caller.has_breakpoints("libffi")

    caller.do("calls")
    scrape = agent.wait_for(lambda s: s.total("cuda_calls_total", call="file_read") == 2, "calls")
    assert scrape.total("cuda_bytes_total", call="copy_to_device") == 50 * 1035
    syncs = scrape.total("cuda_calls_total", call="sync") + 10
    caller.do("generated")
    after = agent.wait_for(lambda s: s.total("cuda_calls_total", call="sync") == syncs, "syncs")
    assert after.total("cuda_seconds_total") == scrape.total("cuda_seconds_total")


class Leaver:
    def __init__(self, lab):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = lab.spawn([BUILD / "cuda_leaver"], **pipes)

    def do(self, command):
        self.process.stdin.write(command.encode() + b"\n")
        return self.process.stdout.readline().decode().split()[1:]


@pytest.mark.guest_too
@pytest.mark.quick
def test_a_job_that_leaves_probed_calls_without_returning_behaves_as_it_does_unwatched(lab):
    lab.gpu()
    watched, unwatched = Leaver(lab), Leaver(lab)
    agent = Agent(lab, "--collector.cuda", f"--pid={watched.process.pid}", *NOT_NEEDED)

    def totals(scrape):
        return [scrape.total(f"cuda_{unit}_total", call="sync") for unit in ["calls", "seconds"]]

    def after_a_tick():
        before = agent.scrape().total("trainer_seconds_total")
        return totals(agent.wait_for(lambda s: s.total("trainer_seconds_total") > before, "a tick"))

    wait_for(lambda: watched.do("nap") == [] and totals(agent.scrape())[1] > 0, "timed calls")
    assert has_breakpoints(watched.process.pid, "cuda_leaver")
    assert not has_breakpoints(unwatched.process.pid, "cuda_leaver")
    after_a_tick()  # the series are a tick behind
    after_a_tick()
    calls, seconds = after_a_tick()

    expected = {
        "throw": ["destroyed", "caught"],
        "cancel": ["cleaned", "destroyed", "cancelled"],
        "trace": unwatched.do("trace"),
        "jump": ["jumped"],  # the last, so that no later call shows that this one is over
    }
    for way, events in expected.items():
        assert watched.do(way) == unwatched.do(way) == events
    after_a_tick()
    calls_now, seconds_now = after_a_tick()
    assert calls_now - calls == 5  # one follows the exception, takes 20 ms, and lies deeper
    assert 0.02 <= seconds_now - seconds < 0.3
    watched.process.stdin.close()
    assert watched.process.wait(10) == 0
