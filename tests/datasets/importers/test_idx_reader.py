import gzip
import struct
import zipfile

import numpy as np
import pytest

from mnist_demo.datasets.importers.pipeline import read_dataset_source
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import (
    IMAGES,
    LABELS,
    TEST_IMAGES,
    TEST_LABELS,
    assert_test_split_preserved,
    encode_idx,
    get_samples,
    sort_samples,
)


def write_idx_files(directory, prefix="", is_gzipped=False, is_transposed=False):
    splits = {"train": (IMAGES, LABELS), "t10k": (TEST_IMAGES, TEST_LABELS)}
    for split_token, (images, labels) in splits.items():
        images = images.transpose(0, 2, 1) if is_transposed else images
        for role, array in {"images-idx3": images, "labels-idx1": labels}.items():
            content = gzip.compress(encode_idx(array)) if is_gzipped else encode_idx(array)
            file_name = f"{prefix}{split_token}-{role}-ubyte{'.gz' * is_gzipped}"
            (directory / file_name).write_bytes(content)


@pytest.mark.parametrize("is_gzipped", [True, False])
def test_idx_imports_from_directory_single_file_or_zip(tmp_path, is_gzipped):
    write_idx_files(tmp_path, is_gzipped=is_gzipped)
    idx_paths = list(tmp_path.iterdir())
    for path in [tmp_path, *idx_paths]:
        assert_test_split_preserved(read_dataset_source(path))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for path in idx_paths:
            archive.write(path, f"raw/{path.name.replace('-idx', '.idx')}")
    assert_test_split_preserved(read_dataset_source(tmp_path / "a.zip"))


@pytest.mark.parametrize(
    "names",
    [
        "X_a_train-idx3-ubyte.gz y_a_train-idx1-ubyte.gz X_a_test-idx3-ubyte y_a_test-idx1-ubyte",
        "train-pixels.bin train-answers.bin test-pixels.bin test-answers.bin",
    ],
)
def test_idx_is_recognized_by_header_whatever_the_name(tmp_path, names):
    for name, array in zip(names.split(), (IMAGES, LABELS, TEST_IMAGES, TEST_LABELS), strict=True):
        (tmp_path / name).write_bytes(encode_idx(array))
    assert_test_split_preserved(read_dataset_source(tmp_path))
    assert_test_split_preserved(read_dataset_source(tmp_path / names.split()[0]))


def test_images_are_not_paired_with_labels_of_another_split(tmp_path):
    (tmp_path / "qmnist-train-images-idx3-ubyte").write_bytes(encode_idx(IMAGES))
    (tmp_path / "qmnist-test-labels-idx1-ubyte").write_bytes(encode_idx(LABELS))
    with pytest.raises(UserError, match="has no matching"):
        read_dataset_source(tmp_path)


def test_binary_idx_images_are_rescaled(tmp_path):
    (tmp_path / "images-idx3-ubyte").write_bytes(encode_idx(IMAGES > 127))
    (tmp_path / "labels-idx1-ubyte").write_bytes(encode_idx(LABELS))
    expected = sort_samples((IMAGES > 127) * np.uint8(255), LABELS)
    assert get_samples(read_dataset_source(tmp_path)) == expected


def test_integer_label_table_gives_its_first_column(tmp_path):
    write_idx_files(tmp_path, "qmnist-")
    (tmp_path / "qmnist-train-labels-idx1-ubyte").unlink()  # only the test split has both forms
    for split_token, labels in (("train", LABELS), ("t10k", TEST_LABELS)):
        table = np.column_stack([labels, np.full((len(labels), 7), 4000)]).astype(">i4")
        content = b"\0\0\x0c\x02" + struct.pack(">2I", *table.shape) + table.tobytes()
        (tmp_path / f"qmnist-{split_token}-labels-idx2-int.gz").write_bytes(gzip.compress(content))
    assert_test_split_preserved(read_dataset_source(tmp_path))


def test_gzipped_and_uncompressed_copies_are_deduplicated(tmp_path):
    write_idx_files(tmp_path)
    write_idx_files(tmp_path, is_gzipped=True)
    assert_test_split_preserved(read_dataset_source(tmp_path))


def test_emnist_is_transposed_and_takes_class_names_from_mapping(tmp_path):
    write_idx_files(tmp_path, "emnist-balanced-", is_transposed=True)
    assert_test_split_preserved(read_dataset_source(tmp_path))
    (tmp_path / "emnist-balanced-mapping.txt").write_bytes(b"0 48\r\n1 65 97\r\n2 98\r\n")
    write_idx_files(tmp_path, "emnist-digits-")
    labels_path = tmp_path / "emnist-balanced-train-labels-idx1-ubyte"
    assert read_dataset_source(labels_path).classes == ("0", "A", "b")
    with pytest.raises(UserError, match="several datasets"):
        read_dataset_source(tmp_path)


def test_corrupt_or_missing_labels_file_is_rejected(tmp_path):
    write_idx_files(tmp_path, is_gzipped=True)
    labels_path = tmp_path / "train-labels-idx1-ubyte.gz"
    labels_path.write_bytes(labels_path.read_bytes()[:-6])
    with pytest.raises(UserError, match=f"^{labels_path.name} could not be read"):
        read_dataset_source(tmp_path)
    labels_path.write_bytes(encode_idx(LABELS[:-1]))
    with pytest.raises(UserError, match="30 images, but there are 29 labels"):
        read_dataset_source(tmp_path)
    labels_path.unlink()
    with pytest.raises(UserError, match="no matching labels file"):
        read_dataset_source(tmp_path)
