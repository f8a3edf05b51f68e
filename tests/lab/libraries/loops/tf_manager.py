"""TensorFlow's own loop, which saves every few steps and keeps the last three.

After the example at tensorflow.org/api_docs/python/tf/train/CheckpointManager.
"""

import keras
import tensorflow as tf

from script import CLASSES, FEATURES, parse_options, start_training, wait_for_gpu

ROWS, SAVE_EVERY = 1024, 10


@tf.function
def train_step(inputs, labels):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, net(inputs)))
    optimizer.apply(tape.gradient(loss, net.trainable_weights), net.trainable_weights)


options = parse_options()
layers = [keras.layers.Dense(256, activation="relu"), keras.layers.Dense(CLASSES)]
net, optimizer = keras.Sequential([keras.Input((FEATURES,)), *layers]), keras.optimizers.Adam()
rows = tf.random.uniform((ROWS, FEATURES)), tf.range(ROWS) % CLASSES
iterator = iter(tf.data.Dataset.from_tensor_slices(rows).repeat().batch(options.batch))
checkpoint = tf.train.Checkpoint(step=tf.Variable(0), optimizer=optimizer, net=net)
manager = tf.train.CheckpointManager(checkpoint, options.output, max_to_keep=3)
watch = start_training(options)
while True:
    with watch.phase("next"):
        inputs, labels = next(iterator)
    train_step(inputs, labels)
    wait_for_gpu(options)
    if int(checkpoint.step.assign_add(1)) % SAVE_EVERY == 0:
        with watch.phase("save"):
            manager.save()
