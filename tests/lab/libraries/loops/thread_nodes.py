"""torchdata's nodes: a mapper with threads, and a prefetcher."""

import torch
from torchdata import nodes

from script import CLASSES, IMAGES, decode, image_name, parse_options, read
from torch_model import train


def sample(index):
    return decode(read(f"{options.data}/{image_name(index)}")), index % CLASSES


options = parse_options()
node = nodes.SamplerWrapper(torch.utils.data.RandomSampler(range(IMAGES)))
node = nodes.ParallelMapper(node, map_fn=sample, num_workers=options.workers, method="thread")
node = nodes.Batcher(node, batch_size=options.batch)
node = nodes.Mapper(node, torch.utils.data.default_collate)
train(options, nodes.Loader(nodes.Prefetcher(node, prefetch_factor=2)))
