"""Lightning with a logger that sends each metric to a tracking server, as MLflow's does.

After github.com/Lightning-AI/pytorch-lightning/issues/3393 and 18967.
"""

import lightning
import requests
import torch
from lightning.pytorch.loggers import Logger
from lightning.pytorch.profilers import Profiler

from script import CLASSES, FEATURES, parse_options, start_training, wait_for_gpu
from torch_model import Classifier

ROWS = 50_000


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = Classifier(FEATURES)

    def training_step(self, batch):
        loss = self.model(*batch)
        wait_for_gpu(options)
        self.log("train_loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1e-3)


class Tracker(Logger):
    name, version = "tracker", 0

    def __init__(self, url):
        super().__init__()
        self.url, self.http = url, requests.Session()

    def log_hyperparams(self, params):
        pass

    def log_metrics(self, metrics, step=None):
        with watch.phase("overhead"):
            for key, value in metrics.items():
                metric = {"key": key, "value": value, "step": step}
                self.http.put(f"{self.url}/runs/0", json=metric, timeout=120).raise_for_status()


class Timing(Profiler):
    def start(self, action):
        if action.endswith("_next"):
            watch.enter("next")

    def stop(self, action):
        if action.endswith("_next"):
            watch.leave()


options = parse_options()
rows = torch.utils.data.TensorDataset(torch.rand(ROWS, FEATURES), torch.randint(CLASSES, (ROWS,)))
watch = start_training(options)
trainer = lightning.Trainer(
    max_epochs=-1,
    logger=Tracker(options.output),
    log_every_n_steps=1,
    enable_checkpointing=False,
    profiler=Timing(),
)
trainer.fit(Module(), torch.utils.data.DataLoader(rows, batch_size=options.batch))
