"""The same binary on older kernels, whose verifiers and structures differ."""

import concurrent.futures
import os

import pytest
from elftools.elf.elffile import ELFFile

from lab.guest import boot, folder_of
from lab.system import BUILD, ROOT, run

pytestmark = pytest.mark.alone
SERIES = ["6.1", "6.12"]


def check(series, done):
    print(done.stdout + done.stderr)
    assert done.returncode == 0, f"the guest failed; its $OUT is {folder_of(series)}"


@pytest.mark.quick
@pytest.mark.covered_by_full
def test_every_program_loads_on_the_oldest():
    check(SERIES[0], boot(SERIES[0], "tests/kernel/guest", "-m", "quick"))


@pytest.fixture(scope="module")
def guests():
    """Each has one CPU, so they run side by side."""
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(SERIES, pool.map(boot, SERIES)))


@pytest.mark.parametrize("series", SERIES)
def test_in_a_virtual_machine(guests, series):
    check(series, guests[series])


def build_old_paths():
    """Here, since the guest is slow. The constants are set as whystall would on Linux 5.15."""
    target = BUILD / "old_paths.o"
    folders = [f"-I{ROOT / name}" for name in ["bpf", "include", "vmlinux"]]
    compiler = "clang-16 -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_x86 -c".split()
    run(*compiler, *folders, ROOT / "tests/kernel/old_guest/old_paths.bpf.c", "-o", target)
    with target.open("r+b") as file:
        elf = ELFFile(file)
        for name in [
            "finds_queue_drops",
            "submissions_begin_with_ring",
            "completions_have_only_tags",
        ]:
            [symbol] = elf.get_section_by_name(".symtab").get_symbol_by_name(name)
            file.seek(elf.get_section(symbol["st_shndx"])["sh_offset"] + symbol["st_value"])
            file.write(b"\1")


def test_the_paths_for_linux_5_15_work_on_5_10():
    build_old_paths()
    check("5.10", boot("5.10", "tests/kernel/old_guest", "--tb=short"))
