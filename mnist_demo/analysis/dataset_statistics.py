"""Per-class statistics of a dataset: sample counts and mean images."""

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, ImageArray, LabelArray
from mnist_demo.datasets.dataset import Dataset, Split
from mnist_demo.utils.cache import array_cache

_BATCH_SIZE = 256  # a batch fits in the CPU cache, and its pixel sums fit in uint16


def count_class_samples(dataset: Dataset, split_name: str) -> LabelArray:
    """Return the number of samples of each class, without reading any images."""
    return np.bincount(dataset.get_labels(split_name), minlength=len(dataset.classes))


def get_class_means(dataset: Dataset) -> ImageArray:
    """Return the mean training image of each class, computed once and cached."""
    return array_cache.get_or_compute(
        ("means", dataset.id), lambda: compute_mean_images(dataset.train, len(dataset.classes))
    )


def compute_mean_images(split: Split, class_count: int) -> ImageArray:
    """Return the mean image of each class, which is all zeros for a class with no samples."""
    mean_images = np.zeros((class_count, IMAGE_SIZE, IMAGE_SIZE), np.uint8)
    for label in np.unique(split.labels):
        indices = np.flatnonzero(split.labels == label)
        batches = np.split(indices, range(_BATCH_SIZE, len(indices), _BATCH_SIZE))
        batch_sums = [split.images[batch].sum(axis=0, dtype=np.uint16) for batch in batches]
        mean_images[label] = (np.sum(batch_sums, axis=0) / len(indices)).round()
    return mean_images
