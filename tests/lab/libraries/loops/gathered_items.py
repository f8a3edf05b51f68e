"""A dataset whose `__getitems__` fetches all the samples of a batch at once, with asyncio.

After the advice in github.com/pytorch/pytorch/pull/158218.
"""

import asyncio

import aiohttp
import torch

from script import CLASSES, IMAGES, decode, image_name, parse_options
from torch_model import data_loader, train


class Remote(torch.utils.data.Dataset):
    def __init__(self, url):
        self.url, self.loop, self.http = url, None, None

    def __len__(self):
        return IMAGES

    async def fetch(self, index):
        async with self.http.get(f"{self.url}/{image_name(index)}") as reply:
            return decode(await reply.read()), index % CLASSES

    async def fetch_all(self, indices):
        if self.http is None:
            self.http = aiohttp.ClientSession(raise_for_status=True)
        return await asyncio.gather(*map(self.fetch, indices))

    def __getitems__(self, indices):
        if self.loop is None:
            self.loop = asyncio.new_event_loop()
        return self.loop.run_until_complete(self.fetch_all(indices))


options = parse_options()
train(options, data_loader(Remote(options.data), options))
