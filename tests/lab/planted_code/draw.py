"""One seeded job, with a function of a random name in each place where a user's code runs."""

import dataclasses
import random
import string

from lab.fixes.command import kind_of

IN_LOADER = ["dataset", "transform", "collator"]
PLACES = [*IN_LOADER, "callback", "logger"]
KINDS = [*PLACES, "healthy"]
HOOKS = {
    "plain": [None],
    "lightning": ["on_train_batch_end", "on_train_batch_start"],
    "hf": ["on_step_end", "on_step_begin", "on_log"],
}

HEAD = """import hashlib
import time

import torch

MATRIX = torch.rand(128, 128)
"""
BUSY = """    end = time.thread_time() + {seconds}
    while time.thread_time() < end:
        """
# None calls a Python function, so the planted one is the innermost frame.
BODIES = {
    "spins": BUSY + "for number in range(200):\n            number = number * number % 7\n",
    "hashes": BUSY + 'hashlib.pbkdf2_hmac("sha256", b"key", b"salt", {rounds})\n',
    "multiplies": BUSY + "torch.mm(MATRIX, MATRIX)\n",
    "sleeps": "    time.sleep({seconds})\n",
}
WAYS = [["spins"], ["hashes", "multiplies"], ["sleeps"]]  # Python, native code, neither


@dataclasses.dataclass(frozen=True)
class Function:
    name: str
    way: str
    call_ms: float

    @classmethod
    def draw(cls, chance, place, batch, batch_ms, ways):
        name = "_".join("".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(2))
        calls = batch if place in ["dataset", "transform"] else 1
        return cls(name, chance.choice(chance.choice(ways)), round(batch_ms / calls, 3))

    def source(self):
        rounds = max(1, round(200 * self.call_ms))  # a hash takes a small part of the call
        body = BODIES[self.way].format(seconds=self.call_ms / 1000, rounds=rounds)
        return f"def {self.name}():\n{body}"


@dataclasses.dataclass(frozen=True)
class Draw:
    seed: int
    kind: str  # the place of the slow function, or "healthy"
    framework: str
    hook: str  # the callback's
    logger: str  # "handler" or "lightning"
    workers: int
    batch: int
    step_ms: int
    decoy_place: str  # of the busy function that prefetch hides, if there is one
    functions: dict  # by place

    @classmethod
    def of(cls, seed):
        chance, kind = random.Random(seed), kind_of(seed, KINDS)
        framework = chance.choice([x for x in HOOKS if x != "plain" or kind != "callback"])
        logger = "lightning" if framework == "lightning" and chance.random() < 0.75 else "handler"
        decoy_place = None if kind in IN_LOADER else chance.choice(IN_LOADER)
        workers = chance.randint(1 if decoy_place else 0, 2)
        batch, step_ms = chance.choice([4, 8, 16]), chance.randint(40, 100)
        lost_ms = 0 if kind == "healthy" else step_ms * chance.uniform(0.5, 2)
        functions = {}
        for place in PLACES:
            batch_ms, ways = chance.uniform(0.2, 1), WAYS
            if place == decoy_place:
                batch_ms, ways = (step_ms + lost_ms) * chance.uniform(0.5, 0.75), WAYS[:2]
            elif place == kind:
                is_prefetched = workers and place in IN_LOADER
                batch_ms = workers * (step_ms + lost_ms) if is_prefetched else lost_ms
            functions[place] = Function.draw(chance, place, batch, batch_ms, ways)
        hook = chance.choice(HOOKS[framework])
        return cls(
            seed, kind, framework, hook, logger, workers, batch, step_ms, decoy_place, functions
        )

    @property
    def slow(self):
        return self.functions.get(self.kind)

    @property
    def decoy(self):
        return self.functions.get(self.decoy_place)

    def source(self):
        """A module that has each function under the name of its place too."""
        definitions = [function.source() for function in self.functions.values()]
        places = "".join(f"in_{place} = {x.name}\n" for place, x in self.functions.items())
        return "\n\n".join([HEAD, *definitions, places])

    def __str__(self):
        detail = {"callback": f" {self.hook}", "logger": f" {self.logger}"}.get(self.kind, "")
        parts = [f"{self.framework}{detail}, {self.workers} workers, {self.step_ms} ms"]
        if self.slow:
            parts.append(f"{self.slow.name} {self.slow.way} {self.slow.call_ms:.1f} ms")
        if self.decoy:
            parts.append(f"decoy {self.decoy.name} {self.decoy.way} in the {self.decoy_place}")
        return "; ".join(parts)
