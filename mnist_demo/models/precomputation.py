"""Compute a new model's `arrays.npz` and accuracies from its runtime, without TensorFlow."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.datasets.dataset import DIGIT_CLASSES, Dataset, Split, concatenate_splits
from mnist_demo.models.architecture import LOGITS_LAYER, LayerSpec
from mnist_demo.models.digit_detection import DIGIT_DATA_KEY, are_mostly_digits
from mnist_demo.models.metrics import compute_accuracy
from mnist_demo.models.model import ARRAYS_FILE, flatten_activations
from mnist_demo.models.novelty_detection import NoveltyDetector, fit_novelty_detector
from mnist_demo.models.runtime import Runtime

MAX_NOVELTY_IMAGE_COUNT = 6000  # of each of the train and validation splits
MAX_NOVELTY_FEATURE_VALUES = 20_000_000  # limits the memory used by the feature matrix
OUTLIER_COUNT = 600


class Accuracies(NamedTuple):
    validation: float
    test: float


def write_model_arrays(
    runtime: Runtime,
    layers: list[LayerSpec],
    datasets: list[Dataset],
    classes: tuple[str, ...],
    output_directory: Path,
) -> Accuracies:
    """Write the test logits and what `unsure` needs to `arrays.npz`, and evaluate the model.

    The test split is evaluated only here, with the same runtime that serves predictions.

    Args:
        runtime: Executes the network.
        layers: The named outputs of `runtime`; the last is the logits.
        datasets: The training datasets. The accuracies are measured on the first.
        classes: The class names, in the order of the network's outputs.
        output_directory: An existing directory.
    """
    validation, test = (
        datasets[0].get_remapped_split(split_name, classes) for split_name in ("validation", "test")
    )
    validation_logits, test_logits = (
        runtime.compute_outputs(split.images, [LOGITS_LAYER])[LOGITS_LAYER]
        for split in (validation, test)
    )
    # Class names are not sufficient: Kuzushiji-MNIST's characters are also labeled 0 to 9.
    has_digit_data = set(classes) <= set(DIGIT_CLASSES) and all(
        dataset.name == "mnist" or are_mostly_digits(dataset.train.images) for dataset in datasets
    )
    arrays: dict[str, Any] = {"test_scores": test_logits, DIGIT_DATA_KEY: has_digit_data}
    if not (has_digit_data and len(classes) == len(DIGIT_CLASSES)):
        # Imported lazily, because rendering imports SciPy.
        from mnist_demo.datasets.synthetic.generation import generate_outliers

        # The dataset may contain letters or shapes, so those cannot be negative samples.
        outliers = generate_outliers(OUTLIER_COUNT, datasets[0].framing)
        arrays |= build_novelty_detector(runtime, layers, datasets, outliers).to_arrays()
    np.savez(output_directory / ARRAYS_FILE, **arrays)
    return Accuracies(
        validation=compute_accuracy(validation_logits, validation.labels),
        test=compute_accuracy(test_logits, test.labels),
    )


def build_novelty_detector(
    runtime: Runtime, layers: list[LayerSpec], datasets: list[Dataset], synthetic: Split
) -> NoveltyDetector:
    """Fit a detector to the last hidden layer, or to the pixels if `layers` has none.

    The images of `synthetic` that have a negative label are the negative samples.
    """
    feature_count = math.prod(layers[-2].shape) if layers[:-1] else IMAGE_SIZE**2
    max_count = min(MAX_NOVELTY_IMAGE_COUNT, MAX_NOVELTY_FEATURE_VALUES // feature_count)
    synthetic = synthetic.take(slice(max_count))

    def extract_features(images: ImageArray) -> np.ndarray:
        if not layers[:-1]:
            return flatten_activations(images.astype(np.float32))
        name = layers[-2].name
        return flatten_activations(runtime.compute_outputs(images, [name])[name])

    train_images = _sample_images(datasets, "train", max_count)
    return fit_novelty_detector(
        extract_features(np.concatenate([train_images, synthetic.images])),
        np.concatenate([np.ones(len(train_images), bool), synthetic.labels >= 0]),
        extract_features(_sample_images(datasets, "validation", max_count)),
    )


def _sample_images(datasets: list[Dataset], split_name: str, max_count: int) -> ImageArray:
    """Return up to `max_count` random images, with an equal quota for each dataset."""
    rng = np.random.default_rng(0)
    splits = [dataset.get_split(split_name) for dataset in datasets]
    quota = max_count // len(splits)
    samples = (split.take(rng.permutation(len(split.labels))[:quota]) for split in splits)
    return concatenate_splits(samples).images
