import numpy as np
import pytest

from mnist_demo.datasets.importers.pipeline import read_dataset_source
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import (
    IMAGES,
    LABELS,
    generate_samples,
    get_samples,
    sort_samples,
    write_npz,
)


def test_classes_are_in_natural_sort_order(tmp_path):
    images, labels = generate_samples(62 * 3, class_count=62)
    preview = read_dataset_source(write_npz(tmp_path, x=images, y=labels))
    assert preview.classes == tuple(str(label) for label in range(62))
    assert get_samples(preview) == sort_samples(images, labels)


def test_classes_parameter_names_integer_labels(tmp_path):
    path = write_npz(tmp_path, x=IMAGES, y=LABELS + 1)
    expected = sort_samples(IMAGES, np.array(["z", "y", "x"])[LABELS])
    for classes in (["z", " y", "x"], ["unused", "z", "y", "x"]):
        assert get_samples(read_dataset_source(path, classes=classes)) == expected
    with pytest.raises(UserError, match="got 2 class names"):
        read_dataset_source(path, classes=["a", "b"])
    with pytest.raises(UserError, match="must be unique; got 'a' 2 times"):
        read_dataset_source(path, classes=["a", "b", "a"])
