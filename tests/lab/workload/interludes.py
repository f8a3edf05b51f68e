"""What keeps a loop from its next batch for a long time. Only one of them is a hang."""

import os
import threading
import time

SECONDS = 60


def repeat(work):
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        work()


def compile_model(options):
    source = "".join(f"def kernel_{n}(x): return x * {n} + 1\n" for n in range(1000))
    repeat(lambda: compile(source, "kernels", "exec"))


def validate(options):
    """Only rank 0 does, on data that is in memory. The others wait for it at a barrier."""
    import torch  # the plain loop has none

    if os.environ.get("RANK", "0") == "0":
        model, held_out = torch.nn.Linear(512, 512), torch.ones(512, 512)
        with torch.no_grad():
            repeat(lambda: model(held_out))
    if torch.distributed.is_initialized():
        torch.distributed.barrier()


def deadlock(options):
    """Only --odd-rank does. The others go on to the next collective."""
    if os.environ["RANK"] == str(options.odd_rank):
        lock = threading.Lock()
        with lock:
            lock.acquire()


INTERLUDES = {one.__name__: one for one in [compile_model, validate, deadlock]}
