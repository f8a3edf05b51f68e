"""Keras's `train_on_batch`, fed by processes through a queue that both ends poll. A sample's
files are looked up each time that it is read.

After the GeneratorEnqueuer of github.com/keras-team/keras/pull/8104, and the look-ups of
github.com/milesial/Pytorch-UNet/issues/449.
"""

import multiprocessing
import os
import random
import time

import numpy

from script import CLASSES, IMAGES, SIDE, decode, image_name, parse_options, read
from script import start_training, wait_for_gpu

WAIT_TIME, MAX_QUEUE_SIZE = 0.01, 4
EXTENSIONS = [".npy", ".png", ".jpg"]


def find(index):
    stem = os.path.splitext(f"{options.data}/{image_name(index)}")[0]
    for extension in EXTENSIONS:
        if os.path.isfile(stem + extension):
            return stem + extension
    raise FileNotFoundError(stem)


def enqueue():
    while True:
        if ready.qsize() >= MAX_QUEUE_SIZE:
            time.sleep(WAIT_TIME)
            continue
        chosen = random.sample(range(IMAGES), options.batch)
        images = [decode(read(find(index))) for index in chosen]
        ready.put((numpy.stack(images), numpy.array(chosen) % CLASSES))


def dequeue():
    while True:
        if ready.empty():
            time.sleep(WAIT_TIME)
        else:
            yield ready.get()


def train():
    import keras  # only now, since TensorFlow does not survive a fork

    dense = [keras.layers.Dense(16, activation="relu"), keras.layers.Dense(CLASSES)]
    model = keras.Sequential([keras.Input((3, SIDE, SIDE)), keras.layers.Flatten(), *dense])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True), jit_compile=False)
    watch = start_training(options)
    for inputs, labels in dequeue():
        with watch.step():
            model.train_on_batch(inputs, labels)
            wait_for_gpu(options)


options, ready = parse_options(), multiprocessing.Queue()
for _ in range(options.workers):
    multiprocessing.Process(target=enqueue, daemon=True).start()
train()
