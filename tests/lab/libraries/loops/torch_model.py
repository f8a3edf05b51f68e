"""A small PyTorch classifier, and the loop of PyTorch's tutorials."""

import torch
from torch import nn

from script import CLASSES, SIDE, start_training, wait_for_gpu

CHECKPOINT_BYTES = 1 << 20


class Classifier(nn.Module):
    def __init__(self, inputs=3 * SIDE * SIDE):
        super().__init__()
        torch.set_num_threads(1)
        self.layers = nn.Sequential(
            nn.Flatten(), nn.Linear(inputs, 16), nn.ReLU(), nn.Linear(16, CLASSES)
        )
        self.register_buffer("frozen", torch.zeros(CHECKPOINT_BYTES // 4))

    def forward(self, inputs, labels):
        logits = self.layers(torch.as_tensor(inputs))
        return nn.functional.cross_entropy(logits, torch.as_tensor(labels))


class Learner:
    def __init__(self, options, **shape):
        self.options = options
        self.model = Classifier(**shape)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)

    def step(self, inputs, labels):
        self.optimizer.zero_grad()
        loss = self.model(inputs, labels)
        loss.backward()
        self.optimizer.step()
        wait_for_gpu(self.options)
        return loss.item()


def data_loader(dataset, options):
    return torch.utils.data.DataLoader(
        dataset,
        batch_size=options.batch,
        shuffle=not isinstance(dataset, torch.utils.data.IterableDataset),
        num_workers=options.workers,
        persistent_workers=options.workers > 0,
    )


def train(options, loader):
    learner, watch, steps = Learner(options), start_training(options), 0
    while True:
        for images, labels in loader:
            with watch.step():
                learner.step(images, labels)
            steps += 1
            if steps == options.steps:
                return watch.leave()
