"""Hugging Face's `datasets`, streaming Parquet into a DataLoader."""

import datasets
import torch

from script import decode, parse_options, shard_names
from torch_model import train


def collate(rows):
    return torch.utils.data.default_collate([(decode(row["jpeg"]), row["label"]) for row in rows])


options = parse_options()
files = shard_names(options.data, "parquet", 128)
dataset = datasets.load_dataset("parquet", data_files=files, split="train", streaming=True)
loader = torch.utils.data.DataLoader(
    dataset, batch_size=options.batch, num_workers=options.workers, collate_fn=collate
)
train(options, loader)
