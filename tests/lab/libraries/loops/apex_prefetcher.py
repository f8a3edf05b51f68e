"""A small dataset, so short epochs, read one batch ahead by a prefetcher made for each epoch.

After the `data_prefetcher` in github.com/NVIDIA/apex/issues/304, and the new workers for every
epoch in github.com/pytorch/pytorch/issues/12831.
"""

import torch

from image_folder import images
from script import parse_options, start_training
from torch_model import Learner

EPOCH_BATCHES = 4


class Prefetcher:
    def __init__(self, loader):
        self.batches = iter(loader)
        self.preload()

    def preload(self):
        self.ahead = next(self.batches, (None, None))

    def next(self):
        batch = self.ahead
        self.preload()
        return batch


options = parse_options()
subset = torch.utils.data.Subset(images(options), range(EPOCH_BATCHES * options.batch))
loader = torch.utils.data.DataLoader(
    subset, batch_size=options.batch, shuffle=True, num_workers=options.workers
)
learner, watch = Learner(options), start_training(options)
while True:
    prefetcher = Prefetcher(loader)
    inputs, labels = prefetcher.next()
    while inputs is not None:
        with watch.step():
            learner.step(inputs, labels)
        inputs, labels = prefetcher.next()
