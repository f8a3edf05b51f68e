"""The bundle of the GPU check, against the stand-ins."""

import dataclasses
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from lab.gpu import LIBRARIES, TOOLKIT
from lab.jobs import STACKS, torch_stacks
from lab.roots import shipped
from lab.system import ROOT, descendants, is_running, run, wait_for
from replay.recordings import jobs_in

pytestmark = pytest.mark.alone

ASSUMPTIONS = ["discovery", "context", "pageable calls", "link", "PCIe bytes", "processes"]
SAMPLES = ["samples", "sample times"]
MODES = ["healthy", "starved", "pageable", "sync"]
DRIVER_LOOPS = [f"driver_{mode}" for mode in MODES]
SCRIPT = ROOT / "scripts/gpu-check"


@dataclasses.dataclass
class Table:
    status: int
    text: str

    def rows(self, mark):
        return {
            name.strip(): text
            for name, text in re.findall(rf"^{mark}  (.{{17}}) (.*)$", self.text, re.MULTILINE)
        }

    def expect(self, status, **marks):
        found = {mark: list(self.rows(mark)) for mark in marks}
        assert (self.status, found) == (status, marks), self.text


def check(lab, *command):
    """It must leave nothing in the folder for temporary files."""
    scratch = lab.new_directory("scratch")
    scratch.chmod(0o777)
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = lab.spawn(command, variables={"TMPDIR": scratch}, cwd=lab.directory, **output)
    text = process.communicate(timeout=500)[0]
    print(text)
    assert list(scratch.iterdir()) == []
    return Table(process.returncode, text)


def unpack(folder):
    run("tar", "-C", folder, "--strip-components=1", "-xf", shipped("gpu-check-*.tar.gz"))
    return folder


def expect_replays(results, names):
    files = sorted(results.glob("*.wsr"))
    assert [file.name for file in files] == sorted(f"{name}.1.wsr" for name in names)
    for [job] in map(list, map(jobs_in, files)):
        outcome = job.replay()
        assert not outcome.problems, f"{job.name}: {outcome.describe()}"


class BareContainer:
    """It has the bundle, the stand-ins and the libraries of C and C++: no shell, no Python, and no
    network."""

    def __init__(self, lab, **gpu):
        self.root, self.runc = lab.new_directory("bare"), ["runc", f"--root={lab.directory}/runc"]
        self.root.chmod(0o755)
        for name in ["opt/any place", "tmp", "work", "lib64"]:
            (self.root / name).mkdir(parents=True)
        unpack(self.root / "opt/any place")
        for path in re.findall(r"/lib\S+", run("ldd", LIBRARIES / "libnvidia-ml.so.1")):
            run("install", "-D", path, f"{self.root}{path}")
        shutil.copytree(LIBRARIES, self.root / "driver")
        shutil.copytree(lab.gpu(**gpu).folder, self.root / "gpu")
        run("chmod", "-R", "a+rwX", *(self.root / name for name in ["gpu", "tmp", "work"]))
        self.lab, self.results = lab, self.root / "work/results"

    def check(self, *flags, user=0, capabilities=()):
        bundle, name = self.lab.new_directory("bundle"), f"whystall-gpu-check-{os.getpid()}"
        run("runc", "spec", "--bundle", bundle)
        spec = json.loads((bundle / "config.json").read_text())
        spec["root"] = {"path": str(self.root)}
        held = ["CAP_" + capability for capability in capabilities]
        spec["process"].update(
            args=["/opt/any place/gpu-check", "--out=results", *flags],
            cwd="/work",
            env=["LD_LIBRARY_PATH=/driver", "STAND_IN_GPU=/gpu"],
            terminal=False,
            user={"uid": user, "gid": user},
            capabilities=dict.fromkeys(["bounding", "effective", "permitted"], held),
        )
        (bundle / "config.json").write_text(json.dumps(spec))
        self.lab.cleanup.callback(run, *self.runc, "delete", "--force", name)
        table = check(self.lab, *self.runc, "run", "--bundle", bundle, name)
        assert list((self.root / "tmp").iterdir()) == []
        return table


def test_the_bundle_is_small_and_needs_no_more_than_rhel_9_has(tmp_path):
    assert shipped("gpu-check-*.tar.gz").stat().st_size < 64 << 20
    needs = (unpack(tmp_path) / "share/doc/whystall/REQUIREMENTS").read_text()
    assert "glibc 2.34," in needs and "GLIBCXX_3.4.29," in needs


def test_it_passes_in_a_bare_container_and_leaves_replays(lab):
    container = BareContainer(lab)
    capabilities = ["BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH", "SYS_ADMIN", "DAC_OVERRIDE"]
    table = container.check("--duration=4s", capabilities=capabilities)
    table.expect(0, **{"pass": ASSUMPTIONS + SAMPLES + DRIVER_LOOPS}, FAIL=[], skip=["PyTorch"])
    seen = table.rows("seen")
    assert seen["driver's exports"].startswith("yes") and seen["copy as activity"].startswith("no")
    assert (container.results / "table.txt").read_text() == table.text
    expect_replays(container.results, DRIVER_LOOPS)


def test_without_bpf_it_checks_nvml_and_says_what_it_skipped(lab):
    quirks = ["early_535", "mps", "copies_are_activity", "hidden_functions"]
    container = BareContainer(lab, quirks=quirks)
    table = container.check("--duration=3s", "--only=copies", "--only=driver_page*", user=65534)
    table.expect(0, **{"pass": [*ASSUMPTIONS, "driver_pageable"]}, FAIL=[], skip=["BPF"])
    assert re.search("lost GPU time.*not permitted to load BPF", table.rows("skip")["BPF"])
    assert "by NVML" in table.rows("pass")["driver_pageable"]
    seen = table.rows("seen")
    assert seen["driver's exports"].startswith("no") and seen["copy as activity"].startswith("yes")
    assert not list(container.results.glob("*.wsr"))


def test_the_loss_to_copies_is_right_where_nvml_counts_them_as_activity(lab):
    lab.gpu(quirks=["copies_are_activity"])
    table = check(lab, SCRIPT, "--duration=4s", "--only=driver_pageable")
    table.expect(0, **{"pass": ["driver_pageable"]})
    assert "lost, slow_copy" in table.text


@pytest.mark.parametrize(
    "quirk, names, failed, words",
    [
        ("late_samples", ["pauses"], ["sample times"], r"pauses \+0\.[45]\d s after"),
        ("foreign_pids", ["copies", "driver_sync"], ["processes", "driver_sync"], "not measure"),
        ("half_activity", ["driver_starved"], ["driver_starved"], "NVML disagrees.*the loss is"),
    ],
    ids=["late_samples", "foreign_pids", "half_activity"],
)
def test_a_broken_assumption_fails_its_own_check(lab, quirk, names, failed, words):
    lab.gpu(quirks=[quirk])
    table = check(lab, SCRIPT, "--duration=3s", *(f"--only={name}" for name in names))
    table.expect(1, FAIL=failed)
    assert re.search(words, table.text)


@pytest.mark.parametrize("stack", torch_stacks())
def test_pytorch_trains_as_far_as_it_can_without_a_gpu(lab, stack):
    lab.gpu()
    python, results = lab.directory / "python", lab.directory / "results"
    stand_in = ROOT / "tests/lab/stand_in/torch_cuda.py"
    python.write_text(f'#!/bin/sh\nexec "{STACKS[stack].python}" "{stand_in}" "$@"\n')
    python.chmod(0o755)
    # Debian's PyTorch has neither a compiler nor cuFile.
    newer = ["torch_compile", "torch_cufile"]
    loops = ["torch_healthy", "torch_starved", "pin_memory", "torch_pageable", "torch_sync"]
    loops, lacking = (loops + newer, []) if STACKS[stack].modern else (loops[1:3], newer)
    only = [f"--only={name}" for name in loops + lacking if name != "pin_memory"]
    table = check(lab, SCRIPT, "--duration=4s", f"--python={python}", f"--out={results}", *only)
    table.expect(0, **{"pass": loops}, FAIL=[], skip=lacking)
    expect_replays(results, set(loops) - {"pin_memory", "torch_cufile"})


def test_a_pytorch_that_sees_no_gpu_is_skipped(lab):
    lab.gpu()
    table = check(lab, SCRIPT, "--only=torch_*", f"--python={STACKS['debian'].python}")
    table.expect(0, FAIL=[], skip=["PyTorch"])
    assert "sees no GPU" in table.text


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_an_interrupt_ends_its_loops_and_removes_its_files(lab, send):
    lab.gpu()
    scratch = lab.new_directory("scratch")
    command = ["env", "--default-signal=INT", SCRIPT, "--only=driver_starved", "--out=results"]
    process = lab.spawn(command, variables={"TMPDIR": scratch}, cwd=lab.directory)
    wait_for((lab.directory / "results/driver_starved.1.wsr").exists, "whystall to watch")
    family = descendants(process.pid)
    assert len(family) == 4  # the check, whystall, the loop and its worker
    send(process.pid, signal.SIGINT)
    assert process.wait(10) == 130
    assert not any(map(is_running, family)) and list(scratch.iterdir()) == []


def test_it_refuses_a_gpu_in_use_bad_options_and_a_machine_without_a_driver(lab):
    def expect_refusal(status, words, *flags):
        table = check(lab, SCRIPT, "--out=results", *flags)
        assert table.status == status and words in table.text, table.text
        assert not (lab.directory / "results").exists()

    expect_refusal(3, "libnvidia-ml.so.1, is not here")
    expect_refusal(2, "--gpu takes a number", "--gpu=first")
    expect_refusal(2, "no check is named nothing", "--only=nothing")
    expect_refusal(2, "--duration", "--duration=1h")
    expect_refusal(2, "there is no program", "--python=/no/python")
    expect_refusal(2, "there is no option --fast", "--fast")
    expect_refusal(2, "File exists", f"--out={lab.directory}")
    lab.gpu().add_user(1, 20 << 30)
    expect_refusal(3, "gpu0 is in use: process 1 holds 20 GiB")


@pytest.mark.may_not_run
def test_nvidias_tools_accept_the_kernel_and_have_every_function(lab):
    stubs = list(TOOLKIT.glob("lib*/stubs/libcuda.so"))
    if not stubs or not (TOOLKIT / "bin/ptxas").exists():
        pytest.skip(f"could not run: {TOOLKIT} lacks ptxas or the driver's stub; set CUDA_HOME")
    folder = unpack(lab.new_directory("bundle"))
    (folder / "spin.ptx").write_text(run(folder / "bin/driver-loop", "ptx"))
    for gpu in ["sm_75", "sm_80", "sm_90"]:
        run(TOOLKIT / "bin/ptxas", f"-arch={gpu}", "-Werror", "spin.ptx", cwd=folder)
    # The first call comes after all have been looked up, and a stub answers it with its own error.
    (folder / "libcuda.so.1").symlink_to(stubs[0])
    table = check(lab, "env", f"LD_LIBRARY_PATH={folder}", folder / "bin/driver-loop", "identify")
    assert re.search(r"cuInit failed with \w+ \(34\)", table.text)
