import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mnist_demo.analysis.dataset_statistics import (
    compute_mean_images,
    count_class_samples,
    get_class_means,
)
from mnist_demo.datasets.dataset import Split
from mnist_demo.datasets.registry import delete_dataset
from tests.helpers.factories import save_mnist_subset


@given(st.integers(0, 2**32 - 1), st.integers(1, 40))
def test_compute_mean_images_matches_scipy(seed, image_count):
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 256, (image_count, 28, 28), np.uint8)
    labels = rng.integers(0, 5, image_count)
    mean_images, unique_labels = compute_mean_images(Split(images, labels), 6), np.unique(labels)
    expected = ndimage.mean(images[:, 3, 7], labels, unique_labels)
    assert np.abs(mean_images[unique_labels, 3, 7] - expected).max() <= 0.5
    assert not mean_images[5].any()


@pytest.mark.parametrize("image_count", [256, 257, 1000])
def test_compute_mean_images_does_not_overflow(image_count):
    split = Split(np.full((image_count, 28, 28), 255, np.uint8), np.zeros(image_count, int))
    assert (compute_mean_images(split, 1) == 255).all()


def test_count_class_samples_reads_only_labels(mnist, data_directory):
    dataset = save_mnist_subset("subset", 50)
    labels = mnist.test.labels[:50]
    np.savez(data_directory / "datasets" / "subset" / "test.npz", labels=labels)  # no "images" key
    expected = [list(labels).count(digit) for digit in range(10)]
    assert list(count_class_samples(dataset, "test")) == expected


def test_get_class_means_is_recomputed_for_a_new_dataset_with_the_same_name():
    original_means = get_class_means(save_mnist_subset("subset", 20))
    delete_dataset("subset")
    assert not np.array_equal(get_class_means(save_mnist_subset("subset", 40)), original_means)
