"""A JAX loop, fed by a generator of its author's own."""

import random

import jax
import numpy

from script import CLASSES, IMAGES, SIDE, decode, image_name, parse_options, read
from script import start_training, wait_for_gpu


def stream():
    while True:
        chosen = random.sample(range(IMAGES), options.batch)
        images = [decode(read(f"{options.data}/{image_name(index)}")) for index in chosen]
        yield numpy.stack(images).reshape(options.batch, -1), numpy.array(chosen) % CLASSES


def loss(weights, inputs, labels):
    logits = jax.nn.relu(inputs @ weights[0]) @ weights[1]
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, CLASSES)).mean()


@jax.jit
def update(weights, inputs, labels):
    return jax.tree.map(lambda w, g: w - 1e-3 * g, weights, jax.grad(loss)(weights, inputs, labels))


options = parse_options()
shapes = [(3 * SIDE * SIDE, 16), (16, CLASSES)]
weights = [numpy.random.normal(0, 0.01, shape).astype("float32") for shape in shapes]
watch = start_training(options)
for inputs, labels in stream():
    with watch.step():
        weights = jax.block_until_ready(update(weights, inputs, labels))
        wait_for_gpu(options)
