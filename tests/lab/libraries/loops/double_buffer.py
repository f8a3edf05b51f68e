"""JAX with two buffers: each step joins the thread that read its batch, and starts another.

After the prefetching layer of github.com/apache/singa/pull/146.
"""

import random
import threading

import jax
import numpy

from script import CLASSES, IMAGES, SIDE, decode, image_name, parse_options, read
from script import start_training, wait_for_gpu


class Feeder:
    def __init__(self):
        self.launch()

    def launch(self):
        self.thread = threading.Thread(target=self.fill)
        self.thread.start()

    def fill(self):
        chosen = random.sample(range(IMAGES), options.batch)
        images = [decode(read(f"{options.data}/{image_name(index)}")).ravel() for index in chosen]
        self.buffer = jax.device_put((numpy.stack(images), numpy.array(chosen) % CLASSES))

    def take(self):
        self.thread.join()
        batch = self.buffer
        self.launch()
        return batch


def loss(weights, inputs, labels):
    logits = jax.nn.tanh(inputs @ weights["hidden"]) @ weights["out"]
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, CLASSES)).mean()


@jax.jit
def update(weights, inputs, labels):
    value, gradients = jax.value_and_grad(loss)(weights, inputs, labels)
    return jax.tree.map(lambda w, g: w - 1e-3 * g, weights, gradients), value


options = parse_options()
shapes = {"hidden": (3 * SIDE * SIDE, 16), "out": (16, CLASSES)}
weights = {name: numpy.random.normal(0, 0.01, x).astype("float32") for name, x in shapes.items()}
feeder, watch = Feeder(), start_training(options)
while True:
    with watch.phase("next"):
        inputs, labels = feeder.take()
    weights, value = update(weights, inputs, labels)
    wait_for_gpu(options)
    print(f"loss {float(value):.3f}", flush=True)
