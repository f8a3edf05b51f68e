"""An object for each sample, fetched with boto3, or with s3fs in the variant of that name."""

import functools

import torch

from script import CLASSES, IMAGES, decode, endpoint_and_bucket, image_name, parse_options
from torch_model import data_loader, train


class Objects(torch.utils.data.Dataset):
    def __init__(self, url):
        self.endpoint, self.bucket = endpoint_and_bucket(url)

    def __len__(self):
        return IMAGES

    def __getitem__(self, index):
        return decode(self.fetch(image_name(index))), index % CLASSES


# Neither client survives a fork, so each worker makes its own.
class WithBoto(Objects):
    @functools.cached_property
    def client(self):
        import boto3

        return boto3.client("s3", endpoint_url=self.endpoint)

    def fetch(self, key):
        return self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()


class WithS3fs(Objects):
    @functools.cached_property
    def client(self):
        import s3fs

        return s3fs.S3FileSystem(endpoint_url=self.endpoint)

    def fetch(self, key):
        with self.client.open(f"{self.bucket}/{key}") as file:
            return file.read()


options = parse_options()
kind = WithS3fs if options.variant == "s3fs" else WithBoto
train(options, data_loader(kind(options.data), options))
