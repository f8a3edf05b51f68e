"""Records of an LMDB, opened as torchvision's LSUN opens it."""

import lmdb
import torch

from script import CLASSES, decode, parse_options
from torch_model import data_loader, train


class Records(torch.utils.data.Dataset):
    def __init__(self, path):
        self.database = lmdb.open(path, readonly=True, lock=False, readahead=False, meminit=False)

    def __len__(self):
        return self.database.stat()["entries"]

    def __getitem__(self, index):
        with self.database.begin() as transaction:
            record = transaction.get(b"%08d" % index)
        return decode(record), index % CLASSES


options = parse_options()
train(options, data_loader(Records(options.data), options))
