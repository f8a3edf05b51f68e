"""Keras's `fit`. It takes its batches inside the graph, where no callback sees them, so the wait
is what a step takes beyond a step on resident data."""

import statistics
import time

import keras
import tensorflow as tf

from script import SIDE, parse_options, start_training, wait_for_gpu
from tf_data import classifier, images


class Gpu(keras.layers.Layer):
    """Inside the graph as well, or the whole of the graph's time could pass for input."""

    def call(self, inputs):
        def run(values):
            wait_for_gpu(options)
            return values

        return tf.ensure_shape(tf.numpy_function(run, [inputs], inputs.dtype), inputs.shape)

    def compute_output_shape(self, shape):
        return shape


class Lengths(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.seconds = []

    def on_train_batch_begin(self, batch, logs=None):
        self.began = time.time()

    def on_train_batch_end(self, batch, logs=None):
        self.seconds.append(time.time() - self.began)


class Timing(keras.callbacks.Callback):
    def __init__(self, watch, resident_step):
        super().__init__()
        self.watch, self.resident_step = watch, resident_step

    def on_train_batch_begin(self, batch, logs=None):
        self.watch.enter("next")

    def on_train_batch_end(self, batch, logs=None):
        self.watch.leave(seconds_ago=self.resident_step)


options, lengths = parse_options(), Lengths()
model = classifier(Gpu())
model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True), jit_compile=False)
batch = tf.zeros((options.batch, SIDE, SIDE, 3)), tf.zeros(options.batch, "int32")
model.fit(tf.data.Dataset.from_tensors(batch).repeat(10), callbacks=[lengths])
timing = Timing(start_training(options), statistics.median(lengths.seconds))
model.fit(images(options), steps_per_epoch=100_000, callbacks=[timing])
