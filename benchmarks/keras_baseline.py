"""Print the seconds that Model.fit takes, for benchmarks.training, which starts this process.

It must not import mnist_demo.training, so that TensorFlow keeps its default settings.
"""

import sys
import time

import keras

from benchmarks.convnet import build_convnet
from mnist_demo import load_dataset
from mnist_demo.models.presets import PRESETS


def time_convnet_to_target(seed: int) -> float:
    """Return the seconds of `fit` until an epoch ends at 99.0%, excluding the evaluations."""
    mnist = load_dataset("mnist")
    (images, labels), (test_images, test_labels) = mnist.train, mnist.test
    inputs = (images[..., None] / 255).astype("float32")
    keras.utils.set_random_seed(seed)
    model = build_convnet()
    start_times: list[float] = []
    epoch_seconds: list[float] = []

    def stop_at_target(*_: object) -> None:
        epoch_seconds.append(time.perf_counter() - start_times[-1])
        accuracy = model.evaluate(test_images[..., None] / 255, test_labels, 500, verbose=0)[1]
        model.stop_training = accuracy >= 0.99 - 1e-6

    timer = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: start_times.append(time.perf_counter()),
        on_epoch_end=stop_at_target,
    )
    model.fit(inputs, labels, batch_size=128, epochs=30, callbacks=[timer], verbose=0)
    return sum(epoch_seconds)


def time_keras_fit(preset_name: str, network_json: str) -> float:
    """Return the seconds for a tutorial recipe under Model.fit, validating after each epoch."""
    recipe, dataset = PRESETS[preset_name].recipe, load_dataset(PRESETS[preset_name].dataset_name)
    train, validation = (
        (images[..., None].astype("float32"), keras.utils.to_categorical(labels))
        for images, labels in (dataset.train, dataset.validation)
    )
    start_time = time.perf_counter()
    model = keras.models.model_from_json(network_json)
    optimizer = {"sgd": keras.optimizers.SGD, "adam": keras.optimizers.Adam}[recipe.optimizer]
    metrics = ["accuracy", "mse"] if recipe.track_mse else ["accuracy"]
    model.compile(optimizer(recipe.learning_rate), "categorical_crossentropy", metrics=metrics)
    epoch_count = int(recipe.epochs)
    if recipe.steps:  # the same number of steps, as two epochs over a subset
        image_count, epoch_count = recipe.steps * recipe.batch_size // 2, 2
        train = train[0][:image_count], train[1][:image_count]
    model.fit(*train, recipe.batch_size, epoch_count, validation_data=validation, verbose=0)
    return time.perf_counter() - start_time


def main(preset_name: str, seed: int) -> None:
    images, labels = load_dataset("mnist").validation.take(slice(256))
    build_convnet().fit(images[..., None] / 255, labels, verbose=0)  # warm-up
    if preset_name == "fast-cnn":
        print(time_convnet_to_target(seed))
    else:
        print(time_keras_fit(preset_name, sys.stdin.read()))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
