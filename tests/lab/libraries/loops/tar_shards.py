"""webdataset, which reads a URL through curl."""

import webdataset

from script import decode, parse_options, shard_names
from torch_model import data_loader, train

options = parse_options()
dataset = (
    webdataset.WebDataset(shard_names(options.data, "tar"), shardshuffle=100)
    .shuffle(16)
    .to_tuple("jpg", "cls")
    .map_tuple(decode, int)
)
train(options, data_loader(dataset, options))
