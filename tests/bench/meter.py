"""Reads what a process and its BPF programs cost."""

import ctypes
import os
import pathlib
import platform
import re
import struct
import time

from lab.agent import descriptor_facts

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32


def enable_run_time_statistics():
    """The statistics stay on until this process ends, so no machine's setting is changed."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(SYS_BPF, BPF_ENABLE_STATS, struct.pack("I", 0), 4) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def programs_on(pid, hooks):
    return {f["prog_id"] for f in descriptor_facts(pid) if f.get("tp_name") in (hooks or ())}


def bpf_nanoseconds(pid, programs=None):
    """Of all of its programs together, or of these."""
    return sum(
        int(facts["run_time_ns"])
        for facts in descriptor_facts(pid)
        if "run_time_ns" in facts and (not programs or facts["prog_id"] in programs)
    )


def cpu_name():
    return re.search(
        r"(?:model name|CPU part)\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text()
    )[1]


def cpu_nanoseconds(pid):
    """With its threads that have ended."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime_ns(clock.value)


def peak_resident_bytes(pid):
    return (
        int(re.search(r"VmHWM:\s+(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]) << 10
    )


def resident_bytes(pid):
    return int(pathlib.Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf(
        "SC_PAGESIZE"
    )


def kernel_bytes(pid):
    """Maps and programs."""
    return sum(int(facts.get("memlock", 0)) for facts in descriptor_facts(pid))
