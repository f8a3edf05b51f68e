"""Programs whose stacks are known, for any CPython from 3.9.

    stack_scenes.py SCENE FOLDER [ARGUMENT...]

Each stack that a test should find is appended to FOLDER/stacks as traceback sees it. FOLDER/ready
appears once they all are there.
"""

import ctypes
import gc
import inspect
import json
import mmap
import os
import pathlib
import sys
import threading
import time
import traceback

FOLDER = pathlib.Path(sys.argv[2])
SECRET = "".join(reversed("eulav-terces-a"))
noted = set()


def describe(frame, line):
    code = frame.f_code
    name = getattr(code, "co_qualname", code.co_name)
    return code.co_filename, line, name, bool(code.co_flags & inspect.CO_GENERATOR)


def note(argument):
    """Notes the caller's stack. It returns its argument, so as to share a line with the call."""
    stack = tuple(describe(*one) for one in traceback.walk_stack(sys._getframe(1)))[::-1]
    if stack not in noted:
        noted.add(stack)
        with open(FOLDER / "stacks", "a") as file:
            file.write(json.dumps(stack) + "\n")
    return argument


def asleep():
    time.sleep(note(0.006))


def running():
    return sum(range(note(400_000)))


def work(token=SECRET):
    asleep()
    running()
    return token


def repeat(step, seconds=600.0):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        step()
        (FOLDER / "ready").touch()


class Loader:
    def __iter__(self):
        yield from self.données()

    def données(self):
        yield 读取()


def 读取():
    return 𠀀(
        SECRET,
        [work() for _ in range(1)],
    )


def 𠀀(first, second):
    return max(
        first,
        work(
            first,
        ),
    )


class Model:
    def __init__(self):
        work()


class Text(str):
    pass


def far_apart():
    """Its lines jump further than one entry of a line table can say, and its path is no plain
    string."""
    source = "def far():\n for _ in (1,):" + "\n" * 700 + "  work(\n" + "\n" * 300 + "  str())"
    names = {"work": work}
    exec(compile(source, "far.py", "exec"), names)
    names["far"].__code__ = names["far"].__code__.replace(co_filename=Text("/ünusual/far.py"))
    return names["far"]


def known(seconds=600):
    far = far_apart()

    def step():
        for _ in Loader():
            Model()
        json.loads("{}", object_hook=work)
        far()

    repeat(step, float(seconds))


def contended():
    def hog():
        while True:
            sum(range(300_000))

    threading.Thread(target=hog, daemon=True).start()
    repeat(asleep)


def garbage():
    def collect():
        gc.collect()

    heap = [[] for _ in range(50_000)]
    gc.disable()
    repeat(lambda: (heap, collect(), running()))


def deep():
    def descend(levels):
        return descend(levels - 1) if levels else work()

    sys.setrecursionlimit(2000)
    repeat(lambda: descend(1000))


def corrupt():
    """Points a frame's link to its caller at itself, at nothing, and at what is no frame."""

    def while_corrupt():
        time.sleep(0.005)
        sum(range(1_000_000))

    def step():
        frame, link = id(sys._getframe()), 24
        if sys.version_info >= (3, 11):
            frame = ctypes.c_uint64.from_address(frame + 24).value
            link = 48 if sys.version_info < (3, 12) else 8
        caller = ctypes.c_uint64.from_address(frame + link)
        true_caller = caller.value
        for wrong in [frame, 8, ctypes.addressof(no_frame)]:
            caller.value = wrong
            while_corrupt()
            caller.value = true_caller
        asleep()

    no_frame = (ctypes.c_uint64 * 32)(*[id(SECRET)] * 32)
    gc.disable()
    repeat(step)


def disguised():
    """Renames the type of code objects, so that the layout cannot be confirmed."""
    name = ctypes.create_string_buffer(b"other")
    ctypes.c_uint64.from_address(id(type(work.__code__)) + 24).value = ctypes.addressof(name)
    repeat(work)


def paged_out():
    """Moves the name of the type of code objects to an unread page of a slow file, and keeps taking
    its own memory lock."""
    with open(os.environ["SLOW_FILE"], "rb") as file:
        page = mmap.mmap(file.fileno(), 1, mmap.MAP_PRIVATE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    ctypes.c_uint64.from_address(id(type(work.__code__)) + 24).value = address

    def step():
        began = time.monotonic()
        mmap.mmap(-1, 4096).close()
        time.sleep(0.01)
        print(time.monotonic() - began, file=pauses, flush=True)

    with open(FOLDER / "pauses", "w") as pauses:
        repeat(step)


def fleeting():
    """Makes one function after another at the same addresses. made_N calls work on line N."""

    def step():
        number = next(numbers) % 90 + 10
        names = {"work": work}
        exec("\n" * (number - 2) + f"def made_{number}():\n work()", names)
        names.pop(f"made_{number}")()

    numbers = iter(range(10**9))
    repeat(step)


def family(other_python):
    """Forks a child that later turns into another Python, and many that end at once."""

    def in_child():
        work()

    def in_parent():
        if os.fork() == 0:
            running()
            os._exit(0)
        os.wait()
        time.sleep(0.05)

    if os.fork() == 0:
        repeat(in_child, 2.3)
        os.execv(other_python, [other_python, __file__, "known", str(FOLDER), "2.2"])
    repeat(in_parent, 5)


globals()[sys.argv[1]](*sys.argv[3:])
