"""A training step that makes the CUDA calls that PyTorch would, on the stand-in driver."""

import ctypes
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

TO_DEVICE, TO_HOST = 1, 2
CHUNK = 64 << 20


def check(status):
    if status != 0:
        raise RuntimeError(f"CUDA failed with error {status}")


def find_runtime():
    for name in ["libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"]:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


class Step:
    """Copies go through the runtime where there is one, and else straight to the driver."""

    def __init__(self, options):
        self.options = options
        self.driver = driver = ctypes.CDLL("libcuda.so.1")
        self.runtime = find_runtime()
        gpu, context = ctypes.c_int(), c_void_p()
        self.memory, self.stream = c_void_p(), c_void_p()
        check(driver.cuInit(0))
        check(driver.cuDeviceGet(byref(gpu), 0))
        check(driver.cuDevicePrimaryCtxRetain(byref(context), gpu))
        check(driver.cuCtxSetCurrent(context))
        check(driver.cuMemAlloc_v2(byref(self.memory), c_size_t(CHUNK)))
        if options.copy == "overlapped":
            check(driver.cuStreamCreate(byref(self.stream), 1))  # it does not wait for the default
        self.host = c_void_p()
        if options.copy == "pageable":
            self.host = ctypes.create_string_buffer(b"x" * CHUNK)
        else:
            check(driver.cuMemAllocHost_v2(byref(self.host), c_size_t(CHUNK)))
        self.loss = ctypes.c_float()
        self.size = self.bytes_that_take(options.copy_ms)

    def copy(self, size, kind, stream=None):
        ends = (self.memory, self.host) if kind == TO_DEVICE else (byref(self.loss), self.memory)
        if self.runtime:
            check(self.runtime.cudaMemcpyAsync(*ends, c_size_t(size), kind, stream))
        elif kind == TO_DEVICE:
            check(self.driver.cuMemcpyHtoDAsync_v2(*ends, c_size_t(size), stream))
        else:
            check(self.driver.cuMemcpyDtoHAsync_v2(*ends, c_size_t(size), stream))

    def sync(self, stream=None):
        if self.runtime:
            check(self.runtime.cudaStreamSynchronize(stream))
        else:
            check(self.driver.cuStreamSynchronize(stream))

    def bytes_that_take(self, milliseconds):
        times = []
        for _ in range(3):
            start = time.monotonic()
            self.copy(CHUNK // 4, TO_DEVICE)
            self.sync()
            times.append(time.monotonic() - start)
        return int(CHUNK / 4 * milliseconds / 1000 / min(times))

    def send_batch(self):
        for start in range(0, self.size, CHUNK):
            self.copy(min(CHUNK, self.size - start), TO_DEVICE, self.stream)
            if self.options.copy in ("pageable", "pinned"):  # .to() with no non_blocking
                self.sync()

    def compute(self):
        if self.options.python_ms:
            time.sleep(self.options.python_ms / 1000)
        nanoseconds = c_uint64(int(self.options.step_ms * 1e6))
        arguments = (c_void_p * 1)(ctypes.addressof(nanoseconds))
        check(self.driver.cuLaunchKernel(None, 1, 1, 1, 1, 1, 1, 0, None, arguments, None))
        if self.options.read_loss:  # loss.item()
            self.copy(4, TO_HOST)
            self.sync()

    def seconds_on_resident_data(self, steps=8):
        """What a step takes with its batch already on the GPU."""
        self.compute()
        self.sync()
        times = []
        for _ in range(steps):
            start = time.monotonic()
            self.compute()
            self.sync()
            times.append(time.monotonic() - start)
        return sorted(times)[steps // 2]
