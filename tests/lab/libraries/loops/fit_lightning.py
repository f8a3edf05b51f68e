"""Lightning's Trainer. The variant `validate` often validates, from a loader with no workers."""

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.profilers import Profiler

from image_folder import images
from script import parse_options, start_training, wait_for_gpu
from torch_model import Classifier, data_loader


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = Classifier()

    def training_step(self, batch):
        loss = self.model(*batch)
        wait_for_gpu(options)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.model(*batch))
        wait_for_gpu(options)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1e-3)


class Timing(Profiler):
    def __init__(self, watch):
        super().__init__()
        self.watch = watch

    def phase_of(self, action):
        if "ModelCheckpoint" in action and action.endswith(".on_train_batch_end"):
            return "save"
        return "next" if action.endswith("_next") else None

    def start(self, action):
        if phase := self.phase_of(action):
            self.watch.enter(phase)

    def stop(self, action):
        if self.phase_of(action):
            self.watch.leave()


options = parse_options()
dataset = images(options)
loaders, settings = [data_loader(dataset, options)], {"limit_val_batches": 0}
if options.variant == "validate":
    loaders.append(torch.utils.data.DataLoader(dataset, batch_size=options.batch))
    settings = {"val_check_interval": 8, "limit_val_batches": 16, "num_sanity_val_steps": 0}
trainer = lightning.Trainer(
    max_epochs=-1,
    logger=False,
    enable_checkpointing=bool(options.output),
    callbacks=[ModelCheckpoint(options.output, every_n_train_steps=10)] if options.output else [],
    profiler=Timing(start_training(options)),
    **settings,
)
trainer.fit(Module(), *loaders)
