"""A check that the files of a source are parts of one dataset, whatever they are named."""

from collections import Counter
from itertools import combinations

import numpy as np

from mnist_demo.datasets.importers.base import ImageBatch
from mnist_demo.errors import UserError

MAX_SAMPLE_SIZE = 1000
MAX_COMPARED_BATCHES = 8
MIN_SAMPLE_SIZE = 50
MIN_SHARED_CLASS_COUNT = 3  # two writers' styles of one pair of classes can be uncorrelated
MIN_COMPLETE_CLASS_COUNT = 10  # a file with fewer is more likely a supplement than a dataset
MAX_EXTRA_LABEL_FRACTION = 0.25
MIN_RELIABILITY = 0.5
MIN_RELATIVE_CORRELATION = 0.25


def check_single_dataset(batches: list[ImageBatch]) -> None:
    """Raise `UserError` if the same label means different things in two of the largest batches."""
    largest_batches = sorted(batches, key=lambda batch: -len(batch.labels))[:MAX_COMPARED_BATCHES]
    pairs = [
        (first, second)
        for first, second in combinations(largest_batches, 2)
        # The arrays of one archive were saved together on purpose.
        if first.source_name.partition(".npz/")[0] != second.source_name.partition(".npz/")[0]
    ]
    for first, second in pairs:
        if _has_extra_classes(first, second) or _has_extra_classes(second, first):
            raise _make_error(first, second, "they have different numbers of classes")
    # Two writers can differ as much as two datasets, so a batch must differ from most others.
    different_pairs = [pair for pair in pairs if _have_different_class_means(*pair)]
    difference_counts = Counter(batch.source_name for pair in different_pairs for batch in pair)
    for first, second in different_pairs:
        max_count = max(difference_counts[first.source_name], difference_counts[second.source_name])
        if max_count >= len(largest_batches) / 2:
            raise _make_error(first, second, "their images with the same label look different")


def _make_error(first: ImageBatch, second: ImageBatch, reason: str) -> UserError:
    return UserError(
        f"{first.source_name} and {second.source_name} belong to different datasets, since "
        f"{reason}: import one at a time."
    )


def _has_extra_classes(batch: ImageBatch, other: ImageBatch) -> bool:
    """Return whether `batch` has all of `other`'s classes, and many images of further ones."""
    labels, other_labels = set(batch.labels), set(other.labels)
    is_superset = labels > other_labels and len(other_labels) >= MIN_COMPLETE_CLASS_COUNT
    if batch.split_name != other.split_name or not is_superset:
        return False
    extra_fraction = np.mean([label not in other_labels for label in batch.labels])
    # A small file can lack those classes by chance.
    chance_probability = (1 - extra_fraction) ** len(other.labels)
    return bool(extra_fraction > MAX_EXTRA_LABEL_FRACTION and chance_probability < 1e-6)


def _have_different_class_means(first: ImageBatch, second: ImageBatch) -> bool:
    shared_labels = sorted(set(first.labels) & set(second.labels))
    if len(shared_labels) < MIN_SHARED_CLASS_COUNT:
        return False
    class_means = []
    for batch in (first, second):
        indices = np.flatnonzero(np.isin(batch.labels, shared_labels))
        if len(indices) < MIN_SAMPLE_SIZE:
            return False
        sample = np.random.default_rng(0).permutation(indices)[:MAX_SAMPLE_SIZE]
        halves = np.array_split(sample, 2)
        class_means += [_compute_class_means(batch, half, shared_labels) for half in halves]
    correlations = np.corrcoef(class_means)
    # The correlation between two halves of one file shows how much sampling noise there is.
    reliabilities = correlations[0, 1], correlations[2, 3]
    return bool(
        min(reliabilities) > MIN_RELIABILITY
        and correlations[:2, 2:].mean() < MIN_RELATIVE_CORRELATION * min(reliabilities)
    )


def _compute_class_means(batch: ImageBatch, indices: np.ndarray, labels: list[str]) -> np.ndarray:
    """Return how each class's mean over `indices` differs from the overall mean, as one vector."""
    pixels = batch.images[indices].reshape(len(indices), -1).astype(np.float32)
    one_hot = np.equal.outer(labels, [batch.labels[index] for index in indices])
    class_means = one_hot @ pixels / np.maximum(one_hot.sum(axis=1, keepdims=True), 1)
    is_present = one_hot.any(axis=1, keepdims=True)
    overall_mean = class_means.sum(axis=0) / is_present.sum()
    deviations: np.ndarray = ((class_means - overall_mean) * is_present).ravel()
    # The correlation of a constant vector is undefined, so add a negligible linear term.
    return deviations + 1e-9 * np.arange(deviations.size)
