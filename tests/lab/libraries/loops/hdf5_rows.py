"""Rows of an HDF5 file, which each worker opens for itself."""

import h5py
import torch

from script import CLASSES, decode, parse_options
from torch_model import data_loader, train


class Rows(torch.utils.data.Dataset):
    def __init__(self, path):
        self.path, self.rows = path, None
        with h5py.File(path) as file:
            self.length = len(file["jpeg"])

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        if self.rows is None:
            self.rows = h5py.File(self.path)["jpeg"]
        return decode(self.rows[index].tobytes()), index % CLASSES


options = parse_options()
train(options, data_loader(Rows(f"{options.data}/train.h5"), options))
