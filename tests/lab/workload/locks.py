"""Locks that a loader holds while it loads a sample. Each is made in the trainer."""

import contextlib
import fcntl
import multiprocessing
import threading


class FileLock:
    def __init__(self, options):
        self.path = options.lock_file

    def __enter__(self):
        self.file = open(self.path)
        fcntl.flock(self.file, fcntl.LOCK_EX)

    def __exit__(self, *_):
        self.file.close()


class InheritedLock:
    """It is held at the fork, so no worker can ever have it. They first need it at --at-step."""

    def __init__(self, options):
        self.free_samples = options.at_step * options.batch // options.workers
        self.lock = threading.Lock()
        self.lock.acquire()

    def __enter__(self):
        self.free_samples -= 1
        if self.free_samples < 0:
            self.take_inherited_lock()

    def take_inherited_lock(self):
        self.lock.acquire()

    def __exit__(self, *_):
        pass


LOCKS = {
    "none": lambda _: contextlib.nullcontext(),
    "file": FileLock,
    "process": lambda _: multiprocessing.Lock(),
    "thread": lambda _: threading.Lock(),
    "inherited": InheritedLock,
}
