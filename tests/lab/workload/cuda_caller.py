"""Loads a runtime late and calls it, as its standard input says. It answers each line."""

import ctypes
import mmap
import os
import shutil
import struct
import sys
import threading
import time
from ctypes import c_size_t

URETPROBE = 335


def forbid_return_call():
    """A seccomp filter that kills for a call which it has never heard of."""
    load, jump_if_equal, give, kill, allow = 0x20, 0x15, 0x06, 0x80000000, 0x7FFF0000
    rules = [(load, 0, 0, 0), (jump_if_equal, 0, 1, URETPROBE), (give, 0, 0, kill)]
    code = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *rule) for rule in [*rules, (give, 0, 0, allow)])
    )
    program = struct.pack("HP", len(rules) + 1, ctypes.addressof(code))
    assert ctypes.CDLL(None).prctl(22, 2, program, 0, 0) == 0  # PR_SET_SECCOMP


def load(source, private):
    """From copies that only this mount namespace sees, and that are gone once they are loaded."""
    assert ctypes.CDLL(None).mount(b"none", private.encode(), b"tmpfs", 0, None) == 0
    loaded = []
    for name, copy in [
        ("libcuda.so.1", "libcuda.so.1"),
        ("libcudart.so.13", "libcudart-9f3.so.13"),
    ]:
        path = shutil.copy(os.path.join(source, name), os.path.join(private, copy))
        loaded.append(ctypes.CDLL(path))
        os.unlink(path)
    return loaded


def calls(driver, runtime):
    for _ in range(25):
        runtime.cudaMemcpyAsync(None, None, c_size_t(1000), 1, None)
        runtime.cudaStreamSynchronize(None)
        runtime.cudaMemcpy(None, None, c_size_t(30), 1)
        runtime.cudaMemcpyAsync(None, None, c_size_t(4), 2, None)
        driver.cuMemcpyHtoDAsync_v2(None, None, c_size_t(5), None)
    driver.cuFileRead(None, None, c_size_t(4096), None, None)


def call_from_generated_code(function):
    """sub rsp, 8; call rdi; add rsp, 8; ret"""
    page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes(16) + bytes.fromhex("4883ec08 ffd7 4883c408 c3"))
    start = ctypes.addressof(ctypes.c_char.from_buffer(page, 16))
    for _ in range(10):
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(start)(function)
        time.sleep(0.03)


def call_others(seconds):
    """They return to the same place in libffi as the calls to CUDA do."""
    other, end = ctypes.CDLL(None).getpid, time.monotonic() + seconds
    while time.monotonic() < end:
        other()


def main():
    forbid_return_call()
    for line in sys.stdin:
        command = line.strip()
        if command == "load":
            driver, runtime = load(*sys.argv[1:])
        elif command == "knock":
            driver.cuCtxSynchronize()
        elif command == "calls":
            other = threading.Thread(target=calls, args=(driver, runtime))
            other.start()
            other.join()
            calls(driver, runtime)
        elif command == "generated":
            call_from_generated_code(runtime.cudaDeviceSynchronize)
        elif command == "others":
            call_others(0.5)
        elif command == "long":  # 3 s
            print("begun", flush=True)
            runtime.cudaMemcpy(None, None, c_size_t(18 * 10**9), 1)
        print("done", flush=True)


if __name__ == "__main__":
    main()
