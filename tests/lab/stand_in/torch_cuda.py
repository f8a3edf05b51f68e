"""`torch_cuda.py SCRIPT ARGUMENT...`: runs a script as if this PyTorch, which is built for CPUs,
had the stand-in GPU. The model is computed on the CPU, beside one kernel for each step. Copies,
syncs and events make the calls that PyTorch would."""

import ctypes
import functools
import runpy
import sys
from ctypes import byref, c_size_t, c_void_p

import torch

KERNEL_NANOSECONDS = ctypes.c_int64(70_000_000)
TO_DEVICE, TO_HOST = 1, 2

driver, runtime = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcudart.so.13")


@functools.cache
def pinned_memory():
    """It starts CUDA too."""
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(None, 0)
    driver.cuMemAllocHost_v2(byref(memory := c_void_p()), c_size_t(1))
    return memory


class Event:
    def __init__(self, enable_timing):
        pinned_memory()
        self.handle = c_void_p()
        driver.cuEventCreate(byref(self.handle), 0)

    def record(self):
        driver.cuEventRecord(self.handle, None)

    def query(self):
        return driver.cuEventQuery(self.handle) == 0

    def synchronize(self):
        driver.cuEventSynchronize(self.handle)

    def elapsed_time(self, end):
        status = driver.cuEventElapsedTime(byref(time := ctypes.c_float()), self.handle, end.handle)
        assert status == 0, "both events must have happened"
        return time.value


class GdsFile:
    def __init__(self, name, flags):
        pass

    def load_storage(self, storage):
        driver.cuFileRead(None, None, c_size_t(storage.nbytes()), None, None)


def pin_memory(tensor, *_, **__):
    copy = tensor.clone()
    copy.is_pinned = lambda: True
    return copy


def to(tensor, device, non_blocking=False):
    host = pinned_memory() if tensor.is_pinned() else None
    size = c_size_t(tensor.numel() * tensor.element_size())
    runtime.cudaMemcpyAsync(None, host, size, TO_DEVICE, None)
    if not non_blocking:
        runtime.cudaStreamSynchronize(None)
    # With a corner of each image, the CPU is done long before the kernel.
    return tensor[..., :16, :16] if tensor.dim() == 4 else tensor


def item(tensor):
    runtime.cudaMemcpyAsync(None, pinned_memory(), c_size_t(4), TO_HOST, None)
    runtime.cudaStreamSynchronize(None)
    return tensor.tolist()


def launch_and_zero_grad(optimizer, **options):
    arguments = (c_void_p * 1)(ctypes.addressof(KERNEL_NANOSECONDS))
    driver.cuLaunchKernel(None, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    torch.optim.Optimizer.zero_grad(optimizer, **options)


def replace(owner, name, stand_in):
    """Only for the script and the DataLoader. The rest of PyTorch goes on as on a CPU."""
    real = getattr(owner, name)

    def either(*arguments, **options):
        caller = sys._getframe(1).f_globals["__name__"]
        is_deceived = caller.startswith(("__main__", "torch.utils.data"))
        return (stand_in if is_deceived else real)(*arguments, **options)

    setattr(owner, name, either)


replace(torch.Tensor, "to", to)
replace(torch.Tensor, "item", item)
replace(torch.Tensor, "pin_memory", pin_memory)
replace(torch.Tensor, "is_pinned", lambda tensor: False)
replace(torch.nn.Module, "to", lambda model, device: model)
replace(torch.optim.SGD, "zero_grad", launch_and_zero_grad)
replace(torch.cuda, "is_available", lambda: True)
replace(torch.cuda, "current_device", lambda: 0)
replace(torch.cuda, "set_device", lambda device: None)
if hasattr(torch, "accelerator"):
    replace(torch.accelerator, "is_available", lambda: True)
    replace(torch.accelerator, "current_accelerator", lambda: torch.device("cpu"))
    replace(torch.accelerator, "current_device_index", lambda: 0)
    replace(torch.accelerator, "set_device_index", lambda device: None)
if hasattr(torch.cuda, "gds"):
    torch.cuda.gds.GdsFile = GdsFile
# In a stack, the real one is a frame of this file.
Event.synchronize.__code__ = Event.synchronize.__code__.replace(
    co_filename=torch.cuda.streams.__file__
)
torch.cuda.Event = Event
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
