import gzip
import hashlib

import pytest

from mnist_demo import load_dataset
from mnist_demo.datasets.mnist import BUNDLED_DIRECTORY


@pytest.mark.slow
def test_bundled_datasets_are_complete():
    content = gzip.decompress((BUNDLED_DIRECTORY / "mnist/train-images-idx3-ubyte.gz").read_bytes())
    assert hashlib.md5(content).hexdigest() == "6bbc9ace898e44ae57da46a324031adb"
    for name in ("mnist", "fashion-mnist"):
        dataset = load_dataset(name)
        actual_sizes = {
            split_name: len(dataset.get_split(split_name).labels)
            for split_name in dataset.split_sizes
        }
        assert actual_sizes == dataset.split_sizes
        assert dataset.get_split("all").images.shape == (70_000, 28, 28)
    assert load_dataset("mnist").validation.labels[:5].tolist() == [5, 0, 4, 1, 9]
