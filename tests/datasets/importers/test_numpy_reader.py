import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnist_demo.datasets.importers.pipeline import read_dataset_source
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import (
    IMAGES,
    LABELS,
    TEST_IMAGES,
    TEST_LABELS,
    assert_test_split_preserved,
    generate_samples,
    get_samples,
    sort_samples,
    write_npz,
)


@pytest.mark.parametrize(
    ("keys", "transform_images", "transform_labels"),
    [
        ("x_train y_train x_test y_test", lambda x: x, lambda y: y),
        ("X_train Y_train X_test Y_test", lambda x: x[..., None] / 255, lambda y: np.eye(3)[y]),
        ("trainImages trainLabels testImages testLabels", lambda x: x[:, None], np.float32),
        ("train_x train_y test_x test_y", lambda x: x.reshape(-1, 784), lambda y: y[:, None]),
        ("train_data train_labels test_data test_labels", np.float16, lambda y: y.astype("S")),
    ],
)
def test_npz_imports_common_keys_shapes_and_dtypes(
    tmp_path, keys, transform_images, transform_labels
):
    arrays = (
        transform_images(IMAGES),
        transform_labels(LABELS),
        transform_images(TEST_IMAGES),
        transform_labels(TEST_LABELS),
    )
    path = write_npz(tmp_path, **dict(zip(keys.split(), arrays, strict=True)))
    assert_test_split_preserved(read_dataset_source(path))


def test_kmnist_file_pairs_are_imported(tmp_path):
    splits = {"train": (IMAGES, LABELS), "test": (TEST_IMAGES, TEST_LABELS)}
    for split_name, (images, labels) in splits.items():
        np.savez(tmp_path / f"kmnist-{split_name}-imgs.npz", images)
        np.savez(tmp_path / f"kmnist-{split_name}-labels.npz", labels)
    assert_test_split_preserved(read_dataset_source(tmp_path))


def test_scikit_learn_bunch_is_imported_without_unpickling(tmp_path):
    arrays = {"data": IMAGES.reshape(-1, 784), "target": LABELS, "images": IMAGES, "frame": None}
    preview = read_dataset_source(write_npz(tmp_path, **arrays, target_names=["a", "b", "c"]))
    assert get_samples(preview) == sort_samples(IMAGES, np.array(["a", "b", "c"])[LABELS])


def test_archives_with_different_class_names_are_not_merged(tmp_path):
    np.savez(tmp_path / "a.npz", x=IMAGES, y=LABELS, classes=["cat", "dog", "fox"])
    np.savez(tmp_path / "b.npz", x=TEST_IMAGES, y=TEST_LABELS, classes=["car", "bus", "van"])
    with pytest.raises(UserError, match=r"b\.npz/classes\.npy names other classes"):
        read_dataset_source(tmp_path)


@pytest.mark.parametrize("file_name", ["data.npz", "my_images.npz", "labels.npz"])
def test_positional_arrays_are_read_as_images_then_labels(tmp_path, file_name):
    np.savez(tmp_path / file_name, IMAGES, LABELS)
    assert get_samples(read_dataset_source(tmp_path / file_name)) == sort_samples(IMAGES, LABELS)


@pytest.mark.parametrize(
    ("arrays", "expected_message"),
    [
        ({"x": IMAGES, "y": LABELS.astype(object)}, "pickled"),
        ({"x": IMAGES}, "no labels"),
        ({"weights": IMAGES}, "no arrays named like"),
        ({"x": np.zeros((30, 32, 32, 3)), "y": LABELS}, "must contain square grayscale images"),
        ({"x": IMAGES - 0.5, "y": LABELS}, "got -0.5 in image 0"),
        ({"x": IMAGES / 255 - 0.5, "y": LABELS}, "got a minimum of -0.50"),
        ({"x": IMAGES, "y": np.where(LABELS == 2, np.nan, LABELS)}, "Label 2 of .* is missing"),
        ({"x": IMAGES, "y": LABELS * 0}, "needs at least 2 classes"),
        ({"x": IMAGES[:0], "y": LABELS[:0]}, "no images"),
        ({"x": IMAGES[:4], "y": LABELS[:4]}, "too few"),
        ({"x": IMAGES, "y": LABELS, "classes": ["a", "b"]}, "no name for the labels 2"),
        ({"x": IMAGES, "y": LABELS, "framing": "wide"}, "'digit' or 'object'; got 'wide'"),
        ({"x": generate_samples(101)[0], "y": np.arange(101)}, "limit is 100 classes"),
    ],
)
def test_invalid_npz_is_rejected(tmp_path, arrays, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_dataset_source(write_npz(tmp_path, **arrays))


@given(mutations=st.lists(st.tuples(st.integers(-300, 200), st.integers(0, 255)), max_size=4))
def test_corrupt_npz_is_rejected_or_read_correctly(tmp_path_factory, mutations):
    path = write_npz(tmp_path_factory.mktemp("corrupt"), x=IMAGES, y=LABELS)
    content = bytearray(path.read_bytes())
    for offset, value in mutations:
        content[offset] = value
    path.write_bytes(content)
    with contextlib.suppress(UserError):
        assert get_samples(read_dataset_source(path)) == sort_samples(IMAGES, LABELS)
