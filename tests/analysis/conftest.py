import numpy as np
import pytest

from mnist_demo.datasets.dataset import SPLIT_NAMES, Split
from mnist_demo.datasets.registry import load_dataset, save_dataset


@pytest.fixture(scope="session")
def mnist():
    return load_dataset("mnist")


@pytest.fixture
def two_class_dataset(mnist):
    """Classes "9" and "4", in that order: a dataset with fewer classes than its models."""
    images, labels = mnist.test.take(np.isin(mnist.test.labels, (4, 9)))
    split = Split(images[:200], (labels[:200] == 4).astype(np.int64))
    return save_dataset("two", ("9", "4"), dict.fromkeys(SPLIT_NAMES, split), "digit")
