"""A PyTorch loop that reads the file $SETTINGS at its start, and again after a SIGUSR1.

It then builds a new loader, which is a restart without the wait for `import torch`.
"""

import argparse
import itertools
import json
import os
import pathlib
import signal
import time

import torch

import torch_loop
from common import parse_options
from saving import by_thread, by_trainer
from steps import burn
from stopwatch import Stopwatch


class Dataset(torch_loop.Dataset):
    def __getitem__(self, index):
        options = self.samples.options
        if options.rare_ms and index % (options.rare_every * options.batch) == 0:
            burn(options.rare_ms)
        return super().__getitem__(index)


def make_loader(options):
    def start_worker(_):
        if options.worker_cpus:
            os.sched_setaffinity(0, options.worker_cpus)
        burn(options.worker_start_ms)

    return torch.utils.data.DataLoader(
        Dataset(options),
        batch_size=options.batch,
        num_workers=options.workers,
        prefetch_factor=options.prefetch_factor,
        persistent_workers=options.persistent,
        in_order=options.in_order,
        worker_init_fn=start_worker,
        multiprocessing_context="fork" if options.workers else None,
    )


def train(options, watch, signals):
    model, weights = torch.nn.Linear(64, 4), torch.zeros(options.checkpoint_kib << 8)
    saver = by_thread if options.async_checkpoint else by_trainer
    checkpoint = saver(options.checkpoint, lambda file: torch.save(weights, file))
    loader, steps = make_loader(options), itertools.count(1)
    with watch.phase("restart"):
        pass
    while True:
        for batch in loader:
            with watch.step():
                model(batch[:, :64].float()).sum().backward()
                time.sleep(options.step_ms / 1000)
                if options.checkpoint and next(steps) % options.checkpoint_every == 0:
                    with watch.phase("save"):
                        checkpoint()
            if signals:
                return watch.leave()


def main():
    defaults, signals = parse_options(), []
    signal.signal(signal.SIGUSR1, lambda number, _: signals.append(number))
    torch.set_num_threads(1)
    watch = Stopwatch(defaults.truth)
    while True:
        signals.clear()
        settings = json.loads(pathlib.Path(os.environ["SETTINGS"]).read_text())
        train(argparse.Namespace(**{**vars(defaults), **settings}), watch, signals)


main()
