"""The settings of a run: the fixed cases, and those drawn from a seed."""

import dataclasses
import random

from lab.libraries.catalogue import DRAWN, LOOPS
from lab.libraries.reported import REPORTED

HEALTHY_SHARE = 1 / 4
WEAKEST, STRONGEST = 0.15, 0.85


@dataclasses.dataclass(frozen=True)
class Case:
    loop: str
    fault: str = None  # one of faults.py
    aim: float = 0.7  # the share of time that the fault is sized to cost
    step_ms: int = 40
    batch: int = 16
    selection: str = "gpu"  # found by its GPU, or chosen by "pid", or run as a "command"
    seed: int = None  # if it was drawn

    @classmethod
    def draw(cls, seed):
        chance = random.Random(seed)
        loop = chance.choice(DRAWN)
        fault = None if chance.random() < HEALTHY_SHARE else chance.choice(LOOPS[loop].faults)
        aim = round(chance.uniform(WEAKEST, STRONGEST), 2) if fault else 0
        # A loader's ordinary work is a small share only of a long step.
        step_ms = chance.randint(40, 120) if fault else chance.randint(120, 250)
        return cls(
            loop, fault, aim, step_ms, chance.choice([8, 16]), ["gpu", "pid"][seed % 2], seed
        )

    def __str__(self):
        return (
            f"{self.loop}, {self.fault or 'healthy'}, {self.batch} in {self.step_ms} ms,"
            f" by {self.selection}"
        )


REPORTED_CASES = {name: Case(name, **case) for name, (_, case) in REPORTED.items()}
CASES = {
    "image_folder_no_workers": Case("image_folder", "cpu", 0.85),
    "hf_trainer_defaults": Case("hf_trainer", "cpu", 0.8),
    # Two workers just keep up, so only validation waits.
    "lightning_validation": Case("lightning_validation", "cpu", 0),
    "hf_streaming_mount": Case("hf_streaming", "mount", 0.6),
    "hf_streaming_http": Case("hf_streaming", "server", 0.85),
    "pyarrow_s3": Case("pyarrow", "server"),
    "keras_mount": Case("keras", "mount", 0.85),
    "keras_cache": Case("keras_cache", "cpu"),
    "tf_data_cache": Case("tf_data_cache", "cpu"),
    "torchdata_mount": Case("torchdata", "mount", 0.85),
    "ray_starved": Case("ray", "mount", 0.85),
    "ray_healthy": Case("ray", aim=0, step_ms=150),
    "ray_actor": Case("ray_actor", "mount", 0.85),
    "lightning_checkpoint": Case("lightning_checkpoint", "output"),
    "async_save": Case("async_save", "output", 0.6),
    "tensorboard": Case("tensorboard", "output"),
    "boto3_503": Case("boto3", "refusals"),
    "short_command": Case("image_folder_workers", "cpu", 0.75, selection="command"),
    **REPORTED_CASES,
}
