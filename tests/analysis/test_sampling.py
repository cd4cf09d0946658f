import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mnist_demo.analysis.sampling import filter_indices, interleave_classes
from mnist_demo.datasets.dataset import Split

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.integers(0, 60), st.none() | st.integers(0, 3))
def test_filter_indices_returns_each_matching_index_once(seed, image_count, label):
    labels = np.random.default_rng(seed).integers(0, 4, image_count)
    indices = filter_indices(np.arange(image_count), labels, label, seed)
    expected = [index for index in range(image_count) if label in (None, labels[index])]
    assert sorted(indices) == expected


@given(SEEDS, st.integers(1, 40))
def test_interleave_classes_starts_with_one_sample_of_every_class(seed, image_count):
    labels = np.random.default_rng(seed).integers(0, 5, image_count)
    split = Split(np.zeros((image_count, 28, 28), np.uint8), labels)
    unique_labels = np.unique(labels)
    assert list(interleave_classes(split, len(unique_labels)).labels) == list(unique_labels)
