"""A thread that keeps a queue of batches full, with no loader of any library."""

import queue
import random
import threading

import numpy

from script import CLASSES, IMAGES, decode, image_name, parse_options, read, start_training
from torch_model import Learner


def fill():
    while True:
        chosen = random.sample(range(IMAGES), options.batch)
        images = [decode(read(f"{options.data}/{image_name(index)}")) for index in chosen]
        ready.put((numpy.stack(images), numpy.array(chosen) % CLASSES))


options, ready = parse_options(), queue.Queue(4)
learner, watch = Learner(options), start_training(options)
threading.Thread(target=fill, daemon=True).start()
while True:
    inputs, labels = ready.get()
    with watch.step():
        learner.step(inputs, labels)
