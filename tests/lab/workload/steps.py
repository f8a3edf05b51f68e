"""Stand-ins for a GPU's step. Each returns the function that the loop calls."""

import concurrent.futures
import ctypes
import itertools
import os
import pickle
import select
import threading
import time

LAUNCHES = 12


def burn(milliseconds):
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        sum(range(500))


def name_thread(name):
    ctypes.CDLL(None).prctl(15, name)  # PR_SET_NAME


def in_background(work):
    def forever():
        while True:
            work()

    threading.Thread(target=forever, daemon=True).start()


def sleep(seconds, watch):
    return lambda: time.sleep(seconds)


def spin(seconds, watch):
    return lambda: burn(seconds * 1000)


def poll(seconds, watch):
    """A timer ends this wait, in whatever task is running."""
    silent_pipe, _ = os.pipe()
    return lambda: select.select([silent_pipe], [], [], seconds)


def event(seconds, watch):
    """As a blocking wait for a GPU looks."""
    return lambda: threading.Event().wait(seconds)


def autograd(seconds, watch):
    """Another thread does the backward half. Now and then it wakes a thread of a forked worker,
    which makes it no part of the loader."""
    pool = concurrent.futures.ThreadPoolExecutor(1, "", name_thread, [b"pt_autograd_0"])
    (woken, wake), numbers = os.pipe(), itertools.count(1)
    os.register_at_fork(after_in_child=lambda: in_background(lambda: os.read(woken, 1)))

    def backward():
        time.sleep(seconds / 2)
        if next(numbers) % 20 == 0:
            os.write(wake, b".")

    return lambda: (time.sleep(seconds / 2), pool.submit(backward).result())


def contended(seconds, watch):
    """Each launch gives up the GIL, as a call into CUDA does, to a thread that pickles."""
    state = [{"name": str(number), "shape": (number, number)} for number in range(10_000)]
    in_background(lambda: pickle.dumps(state))

    def launch_all():
        for _ in range(LAUNCHES):
            ran = time.thread_time()
            watch.enter("overhead")
            time.sleep(seconds / LAUNCHES)
            # Neither the launch nor the stopwatch's own work is a wait for the GIL.
            watch.leave(seconds_ago=seconds / LAUNCHES + time.thread_time() - ran)

    return launch_all


STEPS = {step.__name__: step for step in [sleep, spin, poll, event, autograd, contended]}
