"""Measure accuracy under image distortions that leave the class recognizable to a person."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mnist_demo.analysis.comparison import Comparison
from mnist_demo.analysis.predictions import predict_split
from mnist_demo.analysis.sampling import sample_indices
from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.metrics import compute_accuracy
from mnist_demo.models.model import Model
from mnist_demo.utils.cache import CacheKey, array_cache, shared_cache

ROBUSTNESS_SAMPLE_SIZE = 500  # test images per point of a curve


def _shift_images(images: FloatArray, offset_pixels: float) -> FloatArray:
    padded = np.pad(images, ((0, 0), (0, 0), (IMAGE_SIZE, IMAGE_SIZE)))
    start = IMAGE_SIZE - round(offset_pixels)
    return padded[:, :, start : start + IMAGE_SIZE]


def _rotate_images(images: FloatArray, degrees: float) -> FloatArray:
    return ndimage.rotate(images, -degrees, axes=(1, 2), reshape=False, order=1)


def _dilate_images(images: FloatArray, radius_pixels: float) -> FloatArray:
    """Dilate, or erode if `radius_pixels` is negative. A fractional iteration is interpolated."""
    apply_filter = ndimage.maximum_filter if radius_pixels > 0 else ndimage.minimum_filter
    footprint = ndimage.generate_binary_structure(2, 1)[None]  # 4-connectivity
    for remaining_radius in np.arange(abs(radius_pixels), 0, -1).tolist():
        filtered = apply_filter(images, footprint=footprint)
        images = images + min(remaining_radius, 1) * (filtered - images)
    return images


def _add_noise(images: FloatArray, percent: float) -> FloatArray:
    # A fixed seed gives every model, and every slider position, the same noise pattern.
    noise = np.random.default_rng(0).standard_normal(images.shape, np.float32)
    return images + noise * (255 * percent / 100)


def _invert_images(images: FloatArray, percent: float) -> FloatArray:
    return images + (255 - 2 * images) * (percent / 100)


class Distortion(NamedTuple):
    """An image transform with one magnitude parameter, for which 0 is the identity."""

    apply: Callable[[FloatArray, float], FloatArray]
    levels: tuple[float, ...]  # the magnitudes at which a robustness curve is evaluated
    step: float  # the slider's increment
    unit: str


# In order of application. The levels of "Invert" skip 50%, which gives a uniform gray image.
DISTORTIONS = {
    "Shift": Distortion(_shift_images, (-6, -4, -2, 0, 2, 4, 6), 1, " px"),
    "Rotate": Distortion(_rotate_images, (-60, -45, -30, -15, 0, 15, 30, 45, 60), 5, "°"),
    "Thicken": Distortion(_dilate_images, (-1, -0.5, 0, 0.5, 1, 1.5, 2), 0.25, " px"),
    "Noise": Distortion(_add_noise, (0, 10, 20, 30, 45, 60), 5, "%"),
    "Invert": Distortion(_invert_images, (0, 20, 40, 60, 80, 100), 20, "%"),
}


def distort_images(images: ImageArray, magnitudes: Mapping[str, float]) -> ImageArray:
    """Apply distortions to a batch of images, in the order of `DISTORTIONS`.

    Args:
        images: An array of shape (image_count, 28, 28).
        magnitudes: A magnitude for each distortion name. Missing names are skipped.

    Example:
        >>> distorted = distort_images(images, {"Rotate": 30, "Noise": 10})
    """
    distorted = images.astype(np.float32)
    for name, distortion in DISTORTIONS.items():
        if magnitudes.get(name):
            distorted = distortion.apply(distorted, magnitudes[name]).clip(0, 255)
    return distorted.round().astype(np.uint8)


def find_max_disagreement_image(
    comparison: Comparison, indices: list[int], magnitudes: Mapping[str, float]
) -> int:
    """Return the test index whose distorted image is misclassified by nearest half the models."""
    images, labels = comparison.dataset.test.take(np.array(indices))
    is_correct = [
        [
            prediction.label == comparison.classes[label]
            for prediction in comparison.predict_image(image)
        ]
        for image, label in zip(distort_images(images, magnitudes), labels, strict=True)
    ]
    return indices[np.std(is_correct, axis=1).argmax()]


def compute_robustness_curve(model: Model, dataset: Dataset, distortion_name: str) -> np.ndarray:
    """Return the accuracy at each level of a distortion. All models get the same test sample."""

    def measure_accuracies() -> np.ndarray:
        indices = sample_indices(dataset.split_sizes["test"], ROBUSTNESS_SAMPLE_SIZE)
        predictions = predict_split(model, dataset)
        batches = _distort_test_sample(dataset, distortion_name)
        return np.array(
            [
                compute_accuracy(model.compute_logits(batches[level]), predictions.labels[indices])
                if level
                else predictions.is_correct[indices].mean()  # undistorted, so already predicted
                for level in DISTORTIONS[distortion_name].levels
            ]
        )

    cache_key = _make_cache_key(model, dataset, distortion_name)
    return array_cache.get_or_compute(cache_key, measure_accuracies)


def is_robustness_curve_cached(model: Model, dataset: Dataset, distortion_name: str) -> bool:
    """Return whether `compute_robustness_curve` can return without running the model."""
    return _make_cache_key(model, dataset, distortion_name) in array_cache


@shared_cache(max_size=len(DISTORTIONS))  # about 3 MB each
def _distort_test_sample(dataset: Dataset, distortion_name: str) -> dict[float, ImageArray]:
    indices = sample_indices(dataset.split_sizes["test"], ROBUSTNESS_SAMPLE_SIZE)
    images = dataset.test.images[indices]
    levels = DISTORTIONS[distortion_name].levels
    return {level: distort_images(images, {distortion_name: level}) for level in levels if level}


def _make_cache_key(model: Model, dataset: Dataset, distortion_name: str) -> CacheKey:
    levels = str(DISTORTIONS[distortion_name].levels)
    return "curve", model.model_card.id, dataset.id, distortion_name, levels, ROBUSTNESS_SAMPLE_SIZE
