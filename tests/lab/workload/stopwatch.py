"""A loop's record of its own time, which lab/clock.py reads."""

import contextlib
import ctypes
import os
import time

# Unlike os.write it keeps the GIL, so the loop waits for that no more often than it would untimed.
write = ctypes.PyDLL(None).write
write.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t]


class Stopwatch:
    """Logs when the loop enters and leaves a phase, and the CPU time that it used in there."""

    def __init__(self, prefix):
        self.file = os.open(f"{prefix}.{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.entered = None

    def log(self, text):
        write(self.file, text.encode(), len(text))

    def enter(self, phase):
        self.entered = time.time()
        self.log(f"{phase} {self.entered} ")
        self.cpu = time.thread_time()

    def leave(self, seconds_ago=0):
        if self.entered is not None:
            left = max(self.entered, time.time() - seconds_ago)
            self.log(f"{left} {time.thread_time() - self.cpu}\n")
            self.entered = None

    @contextlib.contextmanager
    def phase(self, name):
        self.enter(name)
        yield
        self.leave()

    @contextlib.contextmanager
    def step(self):
        """For the body of a `for`. The time between two bodies is that of taking a batch, so the
        loader is timed with no frame of ours around it."""
        self.leave()
        yield
        self.enter("next")
