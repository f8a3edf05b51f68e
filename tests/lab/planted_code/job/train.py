"""Training jobs that call the functions of `planted`, a module that each draw writes.

The libraries take long to import, so this does that once. It then forks a job for each line of
options on its input, and answers with the job's PID.
"""

import argparse
import importlib
import json
import logging
import os
import sys

import lightning
import torch
import torchvision
from lightning.pytorch.loggers import Logger
from transformers import Trainer, TrainerCallback, TrainingArguments

from script import CLASSES, FEATURES, wait_for_gpu
from stopwatch import Stopwatch
from torch_model import Classifier, data_loader

ROWS = 50_000
log = logging.getLogger("train")
options = planted = watch = None


class Augment:
    def __call__(self, row):
        planted.in_transform()
        return row * 2


class Rows(torch.utils.data.Dataset):
    transform = torchvision.transforms.Compose([Augment()])

    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        planted.in_dataset()
        return {"inputs": self.transform(torch.rand(FEATURES)), "labels": index % CLASSES}


def collate(rows):
    planted.in_collator()
    return torch.utils.data.default_collate(rows)


def make_loader():
    loader = data_loader(Rows(), options)
    loader.collate_fn = collate
    return loader


class Handler(logging.Handler):
    def emit(self, record):
        planted.in_logger()


class Tracker(Logger):
    name, version = "tracker", 0

    def log_hyperparams(self, params):
        pass

    def log_metrics(self, metrics, step=None):
        planted.in_logger()


def in_hook(name):
    return planted.in_callback if name == options.hook else lambda: None


class LightningHooks(lightning.Callback):
    def on_train_batch_start(self, *_):
        in_hook("on_train_batch_start")()

    def on_train_batch_end(self, *_):
        in_hook("on_train_batch_end")()


class TrainerHooks(TrainerCallback):
    def on_step_begin(self, *_, **__):
        in_hook("on_step_begin")()

    def on_step_end(self, *_, **__):
        in_hook("on_step_end")()

    def on_log(self, *_, **__):
        in_hook("on_log")()


class Model(Classifier):
    def forward(self, inputs, labels):
        # The clock's `next` is then all the time that the GPU would be idle.
        with watch.step():
            loss = super().forward(inputs, labels)
            wait_for_gpu(options)
        log.info("loss %s", loss.item())
        return {"loss": loss}


class Module(lightning.LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def training_step(self, batch):
        loss = self.model(**batch)["loss"]
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1e-3)


def train_plain(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for batch in make_loader():
        optimizer.zero_grad()
        model(**batch)["loss"].backward()
        optimizer.step()


def train_lightning(model):
    lightning.Trainer(
        max_epochs=1,
        logger=options.logger == "lightning" and Tracker(),
        log_every_n_steps=1,
        enable_checkpointing=False,
        callbacks=[LightningHooks()],
    ).fit(Module(model), make_loader())


def train_hf(model):
    arguments = TrainingArguments(
        per_device_train_batch_size=options.batch,
        dataloader_num_workers=options.workers,
        logging_steps=1 if options.hook == "on_log" else 500,
        remove_unused_columns=False,
        save_strategy="no",
    )
    Trainer(model, arguments, collate, train_dataset=Rows(), callbacks=[TrainerHooks()]).train()


def train(line):
    global options, planted, watch
    options = argparse.Namespace(**json.loads(line))
    os.chdir(options.home)
    sys.path.insert(0, options.home)
    planted, watch = importlib.import_module("planted"), Stopwatch(options.truth)
    log.propagate = False
    if options.logger == "handler":
        log.setLevel(logging.INFO)
        log.addHandler(Handler())
    loops = {"plain": train_plain, "lightning": train_lightning, "hf": train_hf}
    loops[options.framework](Model(FEATURES))


def main():
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            os.setsid()
            print(os.getpid(), flush=True)
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return train(line)
        os.waitpid(child, 0)


main()
