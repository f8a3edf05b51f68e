"""Draws of jobs that the model was not built for: long steps, and waits for another process."""

import dataclasses
import os
import random
import sys

from lab.draws import harmless
from lab.draws.draw import STRONGEST, Draw
from lab.draws.faults import PROCESSES, fault
from lab.draws.shapes import Shape
from lab.jobs import WORKLOAD
from lab.system import wait_for

LONG_STEP_SHARE = 1 / 3
LONG_STEP_MS = (1000, 1500)
WEAKEST = 0.3  # so that `healthy` is never right


# A helper that sleeps has no resource to blame, so the right verdict is `unknown`.
@fault(None, loaders=())
def sleeping_sibling(lab, shape, stall):
    folder = lab.new_directory("pipes")
    for name in ["requests", "replies"]:
        os.mkfifo(folder / name)
    yield {"access": "sibling", "data": folder, "sibling_ms": shape.serial_ms(stall)}


@fault(None, loaders=())
def sleeping_server(lab, shape, stall):
    path = lab.new_directory("server") / "socket"
    server = [sys.executable, WORKLOAD / "helper.py", path, shape.serial_ms(stall)]
    lab.spawn(server, lab.cgroup("server"))
    wait_for(path.exists, "the server to listen")
    yield {"access": "socket", "data": path}


def wide_draw(seed, stacks):
    chance = random.Random(seed)
    shape, noise = Shape.draw(chance, stacks), chance.choice(harmless.NOISES)
    if chance.random() < LONG_STEP_SHARE:
        shape = dataclasses.replace(
            shape,
            loader=chance.choice(PROCESSES),
            workers=max(shape.workers, 1),
            step="event",
            step_ms=chance.randint(*LONG_STEP_MS),
        )
        return Draw(seed, shape, {}, harmless.disk, noise)
    name = chance.choice(["sleeping_sibling", "sleeping_server"])
    return Draw(seed, shape, {name: chance.uniform(WEAKEST, STRONGEST)}, harmless.memory, noise)
