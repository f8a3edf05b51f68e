"""A language model that cuts random windows out of a mapped file, with no loader at all.

After nanoGPT, which maps the file anew for each batch: github.com/karpathy/nanoGPT/pull/428.
"""

import numpy
import torch
from torch import nn

from script import parse_options, start_training, wait_for_gpu

VOCABULARY, BLOCK, MICRO_STEPS = 256, 16, 2


def get_batch():
    tokens = numpy.memmap(options.data, dtype=numpy.uint8, mode="r")
    starts = torch.randint(len(tokens) - BLOCK - 1, (options.batch,)).tolist()
    rows = [torch.from_numpy(tokens[at : at + BLOCK + 1].astype(numpy.int64)) for at in starts]
    windows = torch.stack(rows)
    return windows[:, :-1], windows[:, 1:]


options = parse_options()
torch.set_num_threads(1)
model = nn.Sequential(nn.Embedding(VOCABULARY, 16), nn.GELU(), nn.Linear(16, VOCABULARY))
optimizer, watch = torch.optim.AdamW(model.parameters()), start_training(options)
x, y = get_batch()
while True:
    for _ in range(MICRO_STEPS):
        loss = nn.functional.cross_entropy(model(x).flatten(0, 1), y.flatten()) / MICRO_STEPS
        with watch.phase("next"):
            x, y = get_batch()
        loss.backward()
        wait_for_gpu(options)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
