"""Decide whether an image is a digit at all, with one detector for every digit model.

A small network maps letters onto the same features as digits, so a detector fitted to its own
layers misses many of them. The default model was trained on non-digits, so all digit models use
its detector.
"""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray
from mnist_demo.datasets.dataset import DIGIT_CLASSES, are_digit_classes

if TYPE_CHECKING:
    from mnist_demo.models.model import Model

DIGIT_DATA_KEY = "has_digit_data"  # in arrays.npz; absent from models saved by version 0.2
PROBE_IMAGES_PER_DIGIT = 4


def score_digits(images: ImageArray) -> FloatArray:
    """Return an inlier score for each of `images`, which is below 1 if it is not a digit."""
    if len(images) == 1:
        return _score_digit(images.tobytes())
    return _load_reference_model().compute_inlier_scores(images)


def are_mostly_digits(images: ImageArray) -> bool:
    return not _load_reference_model().describe_data_mismatch(images)


def infer_digit_data(model: Model) -> bool:
    """Return whether a model without `DIGIT_DATA_KEY` was trained on digits.

    Its dataset may have been deleted, so the test is whether it can classify generated digits.
    """
    model_card = model.model_card
    if not are_digit_classes(model_card.classes, model_card.framing):
        return False
    if model_card.datasets[0].name == "mnist":
        return True
    # Imported lazily, because rendering imports SciPy.
    from mnist_demo.datasets.synthetic.generation import generate_digit_paths, render_paths

    rng = np.random.default_rng(0)
    digits = DIGIT_CLASSES * PROBE_IMAGES_PER_DIGIT
    images = np.stack(
        [render_paths(generate_digit_paths(int(digit), rng), rng) for digit in digits]
    )
    predicted_digits = np.array(model.classes)[model.compute_logits(images).argmax(axis=1)]
    return bool(np.mean(predicted_digits == digits) >= 0.5)


@lru_cache(maxsize=64)  # the Compare page passes the same drawing to several models
def _score_digit(pixels: bytes) -> FloatArray:
    image = np.frombuffer(pixels, np.uint8).reshape(1, IMAGE_SIZE, IMAGE_SIZE)
    return _load_reference_model().compute_inlier_scores(image)


@cache
def _load_reference_model() -> Model:
    from mnist_demo.models.registry import load_model  # the registry imports this module

    return load_model()
