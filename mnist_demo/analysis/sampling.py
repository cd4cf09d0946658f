"""Select and order subsets of a dataset split by index."""

import numpy as np

from mnist_demo.array_types import LabelArray
from mnist_demo.datasets.dataset import Split


def sample_indices(total_count: int, max_count: int) -> LabelArray:
    """Return a sorted random sample of up to `max_count` indices, the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(total_count)[:max_count])


def filter_indices(
    indices: LabelArray, labels: LabelArray, label: int | None, seed: int = 0
) -> LabelArray:
    """Keep the `indices` whose class is `label` (all for None); a nonzero `seed` shuffles them."""
    if label is not None:
        indices = indices[labels[indices] == label]
    return np.random.default_rng(seed).permutation(indices) if seed else indices


def interleave_classes(split: Split, max_count: int) -> Split:
    """Return up to `max_count` samples: the first of each class, then the second, and so on."""
    sort_indices = np.argsort(split.labels, kind="stable")
    sorted_labels = split.labels[sort_indices]
    rank_in_class = np.arange(len(sorted_labels)) - np.searchsorted(sorted_labels, sorted_labels)
    return split.take(sort_indices[np.argsort(rank_in_class, kind="stable")[:max_count]])
