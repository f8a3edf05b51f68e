"""tf.data in a plain loop. The variant `cache` keeps the files in memory, and decodes them anew."""

import keras
import tensorflow as tf

from script import CLASSES, IMAGES, SIDE, image_name, parse_options, start_training, wait_for_gpu

CACHED_IMAGES = 64


def load(path, label):
    return tf.io.read_file(path), label


def prepare(jpeg, label):
    image = tf.image.convert_image_dtype(tf.io.decode_jpeg(jpeg, channels=3), tf.float32)
    return tf.image.resize(image, [SIDE, SIDE], antialias=True), label


def images(options):
    numbers = range(CACHED_IMAGES if options.variant == "cache" else IMAGES)
    paths = [f"{options.data}/{image_name(number)}" for number in numbers]
    dataset = tf.data.Dataset.from_tensor_slices((paths, [n % CLASSES for n in numbers]))
    dataset = dataset.map(load, num_parallel_calls=options.workers)
    if options.variant == "cache":
        dataset = dataset.cache()
    dataset = dataset.repeat().map(prepare, num_parallel_calls=tf.data.AUTOTUNE)
    return dataset.batch(options.batch).prefetch(2)


def classifier(*first):
    dense = [keras.layers.Dense(16, activation="relu"), keras.layers.Dense(CLASSES)]
    return keras.Sequential([keras.Input((SIDE, SIDE, 3)), *first, keras.layers.Flatten(), *dense])


def main():
    options, model, optimizer = parse_options(), classifier(), keras.optimizers.SGD(1e-3)
    loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    @tf.function
    def step(inputs, labels):
        with tf.GradientTape() as tape:
            loss = loss_of(labels, model(inputs, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    watch = start_training(options)
    for inputs, labels in images(options):
        with watch.step():
            step(inputs, labels)
            wait_for_gpu(options)


if __name__ == "__main__":
    main()
