"""The job of a draw, and how slow its input must be for it to stall by so much."""

import dataclasses

LOADERS = {
    "fork": {},
    "spawn": {"start_method": "spawn"},
    "pinned": {"pin_memory": True},
    "threads": {},
    "inline": {},
}


@dataclasses.dataclass(frozen=True)
class Shape:
    stack: str
    loader: str
    workers: int
    batch: int
    sample_kib: int
    step_ms: int
    step: str

    @classmethod
    def draw(cls, random, stacks):
        loader = random.choice(["fork", "fork", *LOADERS])
        return cls(
            random.choice(stacks),
            loader,
            0 if loader == "inline" else random.randint(1, 4),
            random.choice([4, 8, 16]),
            random.choice([4, 16, 64]),
            random.randint(60, 200),
            random.choice(["sleep", "sleep", "spin"]),
        )

    def __str__(self):
        return (
            f"{self.stack} {self.loader}x{self.workers} {self.batch}x{self.sample_kib}K"
            f" {self.step} {self.step_ms} ms"
        )

    def options(self):
        same = {name: getattr(self, name) for name in ["batch", "sample_kib", "step_ms", "step"]}
        count = "threads" if self.loader == "threads" else "workers"
        return {**same, **LOADERS[self.loader], count: self.workers}

    @property
    def readers(self):
        return max(self.workers, 1)

    def serial_ms(self, stall):
        """The time for a sample that gives such a stall, if samples are served one at a time."""
        period = self.step_ms / (1 - stall)
        return (period if self.workers else period - self.step_ms) / self.batch

    def parallel_ms(self, stall):
        return self.serial_ms(stall) * self.readers
