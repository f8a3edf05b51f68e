"""One seeded case: what it is, and what comes of running it."""

import contextlib
import dataclasses
import random
import time

from lab.draws import harmless
from lab.draws.faults import FAULTS
from lab.draws.shapes import Shape
from lab.lab import Lab
from lab.outcome import has_stacks
from lab.truth import Expected

HEALTHY_SHARE, SECOND_FAULT_SHARE = 1 / 3, 0.15
WEAKEST, STRONGEST = 0.05, 0.8
SURELY_HEALTHY, SURELY_STALLED = 0.05, 0.15
# Of two faults, either may be named if removing each gives back about as much.
AS_GOOD = 0.1
PREFETCHED_STEPS = 2
# A weak fault leaves much of a small stall to the loader's ordinary work.
HOP_SHARE = 0.5


@dataclasses.dataclass(frozen=True)
class Draw:
    seed: int
    shape: Shape
    stalls: dict  # the share of time that each fault is sized to cost
    source: object  # a harmless source of data, used unless a fault brings its own
    noise: object
    reads_stacks: bool = True

    @classmethod
    def of(cls, seed, stacks):
        chance = random.Random(seed)
        shape, stalls = Shape.draw(chance, stacks), {}
        count = 0 if chance.random() < HEALTHY_SHARE else 1 + (chance.random() < SECOND_FAULT_SHARE)
        for _ in range(count):
            taken = {FAULTS[name].layer for name in stalls}
            fit = [
                n for n, f in FAULTS.items() if shape.loader in f.loaders and f.layer not in taken
            ]
            stalls[chance.choice(fit)] = chance.uniform(WEAKEST, STRONGEST)
        source, noise = chance.choice(harmless.SOURCES), chance.choice(harmless.NOISES)
        return cls(seed, shape, stalls, source, noise)

    @property
    def flags(self):
        return [] if self.reads_stacks else ["--no-collector.python"]

    def prepare(self, lab, names):
        """Returns the running job, and a function that plants those faults and returns their
        subjects."""
        parts = [FAULTS[name].plant(lab, self.shape, self.stalls[name]) for name in names]
        if all(FAULTS[name].layer != "source" for name in names):
            parts.append(self.source(lab, self.shape))
        parts.append(self.noise(lab, self.shape))
        options, subjects = self.shape.options(), []
        for part in parts:
            options.update(next(part))
            subjects.append(options.pop("subject", None))
        job = lab.job(cgroup=lab.cgroup("job"), **options)

        def plant():
            for part in parts:
                with contextlib.suppress(StopIteration):
                    part.send(job)
            return dict(zip(names, subjects))

        return job, plant

    def start(self, lab, names):
        """Returns the job and the subjects once the prefetched batches have run out."""
        job, plant = self.prepare(lab, names)
        subjects = plant()
        time.sleep(PREFETCHED_STEPS * self.shape.readers * self.shape.step_ms / 1000)
        return job, subjects

    def loss_with_only(self, name, seconds):
        with Lab(self.shape.stack) as lab:
            job, _ = self.start(lab, [name])
            start = time.time()
            time.sleep(seconds)
            return own_loss(job, start, time.time(), self.reads_stacks)

    def culprits(self, seconds):
        """The faults that a verdict may name, the greater first. Of two, each is tried alone."""
        if len(self.stalls) < 2:
            return list(self.stalls)
        alone = {name: self.loss_with_only(name, seconds) for name in self.stalls}
        greater, lesser = sorted(alone, key=alone.get, reverse=True)
        return [greater] if alone[greater] - alone[lesser] > AS_GOOD else [greater, lesser]

    def run(self, seconds, save_as=None):
        culprits = self.culprits(seconds)
        with Lab(self.shape.stack, seconds) as lab:
            job, subjects = self.start(lab, self.stalls)
            report = lab.diagnose(job, flags=self.flags)
            end = report["end_unix_seconds"]
            own_cpu = any(has_stacks(report, found) for found in report["jobs"])
            stall = job.truth(job.trainers[0], "next", end - seconds, end, own_cpu)
            loss = own_loss(job, end - seconds, end, own_cpu)
            right = [FAULTS[name].verdict for name in culprits] if loss >= SURELY_HEALTHY else []
            if loss <= SURELY_STALLED:
                right.append("healthy")
            is_clear = len(self.stalls) == 1 and loss > SURELY_STALLED
            expected = Expected.of(
                right[0] if right else "healthy",
                also_right=right[1:],
                subject=subjects[culprits[0]] if is_clear else None,
                hop_share=HOP_SHARE if is_clear else 0,
            )
            found = lab.compare(job, report, expected).job
            if save_as:
                lab.save_diagnoses(save_as, self.describe())
        return Result(self, right, stall, loss, found)

    def describe(self):
        return {
            "seed": self.seed,
            "shape": str(self.shape),
            "aimed_stalls": self.stalls,
            "harmless_source": self.source.__name__,
            "noise": self.noise.__name__,
        }


def own_loss(job, start, end, own_cpu):
    return job.clock(job.trainers[0]).loss(start, end, own_cpu)


@dataclasses.dataclass(frozen=True)
class Result:
    draw: Draw
    right: list  # the verdicts; none if the loop stalled with nothing planted
    stall: float
    loss: float
    job: dict
