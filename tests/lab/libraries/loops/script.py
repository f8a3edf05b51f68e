"""What the training scripts share, whatever their framework."""

import argparse
import io
import os
import time
import urllib.request

from stopwatch import Stopwatch

SIDE, CLASSES, FEATURES = 32, 4, 64
IMAGES, SHARDS, SHARD_SAMPLES = 8192, 512, 32


def parse_options():
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--truth", required=True, help="prefix of the file that the loop's own times go to")
    add("--data", required=True, help="a directory or a URL")
    add("--output", help="the directory for checkpoints or logs")
    add("--batch", type=int, default=16)
    add("--workers", type=int, default=0)
    add("--step-ms", type=float, default=40)
    add("--steps", type=int, help="end after so many")
    add("--hold", help="keep this device open")
    add("--variant", help="each script says which it has")
    return parser.parse_args()


def start_training(options):
    """To be called in the process that trains."""
    if options.hold:
        os.open(options.hold, os.O_RDONLY)
    return Stopwatch(options.truth)


def wait_for_gpu(options):
    time.sleep(options.step_ms / 1000)


def image_name(number):
    return f"{number % CLASSES}/{number}.jpg"


def shard_names(root, suffix, count=SHARDS):
    return [f"{root}/{number:03}.{suffix}" for number in range(count)]


def endpoint_and_bucket(url):
    return url.rsplit("/", 1)


def read(location):
    with urllib.request.urlopen(location) if "://" in location else open(location, "rb") as file:
        return file.read()


def decode(jpeg):
    import numpy
    from PIL import Image

    image = Image.open(io.BytesIO(jpeg)).convert("RGB").resize((SIDE, SIDE))
    return numpy.asarray(image, "float32").transpose(2, 0, 1) / 255
