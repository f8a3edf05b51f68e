"""In each worker, a thread downloads shards into a local cache while the dataset polls for them.

After Mosaic's StreamingDataset: github.com/mosaicml/composer/pull/950, and the eviction of
github.com/mosaicml/streaming/pull/219.
"""

import itertools
import os
import shutil
import tarfile
import tempfile
import threading
import time
import urllib.request

import torch

from script import decode, parse_options, shard_names
from torch_model import data_loader, train

TICK, CACHED_SHARDS = 0.007, 3


class Streaming(torch.utils.data.IterableDataset):
    def __init__(self, remote):
        self.urls = shard_names(remote, "tar")

    def download(self, urls, cache):
        for number, url in enumerate(itertools.cycle(urls)):
            while len(os.listdir(cache)) >= CACHED_SHARDS:
                time.sleep(TICK)
            with urllib.request.urlopen(url) as reply, open(f"{cache}/partial", "wb") as file:
                shutil.copyfileobj(reply, file)
            os.rename(f"{cache}/partial", f"{cache}/{number}.tar")

    def __iter__(self):
        worker, cache = torch.utils.data.get_worker_info(), tempfile.mkdtemp()
        urls = self.urls[worker.id :: worker.num_workers]
        threading.Thread(target=self.download, args=(urls, cache), daemon=True).start()
        for number in itertools.count():
            path = f"{cache}/{number}.tar"
            while not os.path.exists(path):
                time.sleep(TICK)
            with tarfile.open(path) as shard:
                contents = [shard.extractfile(member).read() for member in shard]
            os.remove(path)
            for jpeg, label in itertools.batched(contents, 2):
                yield decode(jpeg), int(label)


options = parse_options()
train(options, data_loader(Streaming(options.data), options))
