"""Draws of jobs that the model was not built for: long steps, and waits for another process."""

import dataclasses
import random

from lab.draws import harmless
from lab.draws.draw import STRONGEST, Draw
from lab.draws.faults import PROCESSES, fault
from lab.draws.shapes import Shape
from lab.helpers import make_pipes, start_server

LONG_STEP_SHARE = 1 / 3
LONG_STEP_MS = (1000, 1500)
WEAKEST = 0.3  # so that `healthy` is never right


# A helper that sleeps has no resource to blame, so the right verdict is `unknown`.
@fault(None, loaders=())
def sleeping_sibling(lab, shape, stall):
    yield {"access": "sibling", "data": make_pipes(lab), "sibling_ms": shape.serial_ms(stall)}


@fault(None, loaders=())
def sleeping_server(lab, shape, stall):
    yield {"access": "socket", "data": start_server(lab, shape.serial_ms(stall))}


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
