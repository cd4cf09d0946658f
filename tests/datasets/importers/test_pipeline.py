"""Decisions that the pipeline takes from the content of a source: size, orientation and format."""

import gzip
import io
import pickle

import numpy as np
import pytest
from PIL import Image

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.pipeline import read_csv_images, read_dataset_source
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import (
    IMAGES,
    LABELS,
    TEST_IMAGES,
    TEST_LABELS,
    assert_test_split_preserved,
    get_samples,
    sort_samples,
    write_directory,
    write_npz,
)


@pytest.fixture
def digits():
    return load_dataset("mnist").test.take(slice(200))


@pytest.fixture
def clothes():
    return load_dataset("fashion-mnist").test.take(slice(200))


def resize_all(images, size):
    return np.stack([Image.fromarray(image).resize((size, size), Image.BOX) for image in images])


def format_table(columns, delimiter=",", header=""):
    text = io.StringIO()
    np.savetxt(text, np.column_stack(columns), "%.4f", delimiter, header=header, comments="")
    return text.getvalue().encode()


def measure_accuracy(preview, model_name):
    images, labels = preview.splits["train"]
    return np.mean(load_model(model_name).probabilities(images).argmax(axis=1) == labels)


def test_signed_16x16_table_with_spaces_is_framed_like_mnist(tmp_path, digits):
    pixels = resize_all(digits.images[:, 3:25, 3:25], 16).reshape(200, -1) / 127.5 - 1
    content = gzip.compress(format_table([digits.labels, pixels], " "))
    preview = read_dataset_source(write_directory(tmp_path, {"zip.train.gz": content}))
    assert (preview.framing, preview.image_count) == ("digit", 200)
    assert measure_accuracy(preview, "handwriting") > 0.95
    text = gzip.decompress(content).decode().replace("-", "−").replace("\n0.0000", "\n0E-04")
    directory = write_directory(tmp_path, {"usps.txt": text.encode()})
    assert get_samples(read_dataset_source(directory / "usps.txt")) == get_samples(preview)


def test_tables_without_suffix_are_read_beside_a_text_file(tmp_path):
    splits = {"zip.train": (IMAGES, LABELS), "zip.test": (TEST_IMAGES, TEST_LABELS)}
    files = {
        name: format_table([labels, images.reshape(-1, 784)], " ")
        for name, (images, labels) in splits.items()
    }
    directory = write_directory(tmp_path, files | {"zip.info.txt": b"Normalized digits.\n"})
    assert_test_split_preserved(read_dataset_source(directory))


@pytest.mark.parametrize("header", ["", ",".join(map(str, range(64))) + ",target"])
def test_four_bit_8x8_table_with_trailing_label_is_framed_like_mnist(tmp_path, digits, header):
    pixels = (resize_all(digits.images[:, 4:24, 4:24], 8).reshape(200, -1) / 16).round()
    content = format_table([pixels, digits.labels], header=header)
    preview = read_dataset_source(write_directory(tmp_path, {"digits.tra": content}))
    assert preview.framing == "digit"
    assert measure_accuracy(preview, "handwriting") > 0.8


def test_large_objects_keep_object_framing(tmp_path, clothes):
    path = write_npz(tmp_path, x=resize_all(clothes.images, 56), y=clothes.labels)
    preview = read_dataset_source(path)
    assert preview.framing == "object"
    assert measure_accuracy(preview, "fashion-cnn") > 0.8


@pytest.mark.parametrize("name", ["renamed", "emnist-digits-train"])
@pytest.mark.parametrize("is_transposed", [True, False])
def test_orientation_follows_content_not_name(tmp_path, digits, name, is_transposed):
    images = digits.images.transpose(0, 2, 1) if is_transposed else digits.images
    np.savez(tmp_path / f"{name}.npz", x=images, y=digits.labels)
    (tmp_path / f"{name}.csv").write_bytes(format_table([digits.labels, images.reshape(200, -1)]))
    for suffix in ("npz", "csv"):
        preview = read_dataset_source(tmp_path / f"{name}.{suffix}")
        assert get_samples(preview) == sort_samples(*digits)
    assert np.array_equal(read_csv_images(tmp_path / f"{name}.csv"), digits.images)


def test_orientation_is_decided_for_each_file(tmp_path, digits):
    images, labels = digits
    np.savez(tmp_path / "upright.npz", x=images[:100], y=labels[:100])
    np.savez(tmp_path / "transposed.npz", x=images[100:].transpose(0, 2, 1), y=labels[100:])
    assert get_samples(read_dataset_source(tmp_path)) == sort_samples(*digits)


def test_orientation_is_decided_across_files_of_one_class_each(tmp_path, digits):
    for label in range(10):
        np.save(tmp_path / f"{label}.npy", digits.images[digits.labels == label].transpose(0, 2, 1))
    assert get_samples(read_dataset_source(tmp_path)) == sort_samples(*digits)


def test_circles_and_dashes_are_not_transposed_into_digits(tmp_path, digits):
    images, labels = digits.take(digits.labels < 2)
    images = images.transpose(0, 2, 1)
    preview = read_dataset_source(write_npz(tmp_path, x=images, y=labels))
    assert get_samples(preview) == sort_samples(images, labels)


def test_wide_objects_are_not_transposed(tmp_path, clothes):
    shoes = clothes.take(np.isin(clothes.labels, (5, 7, 9)))
    preview = read_dataset_source(write_npz(tmp_path, x=shoes.images, y=shoes.labels))
    assert not any("transposed" in warning for warning in preview.warnings)
    (tmp_path / "a.csv").write_bytes(format_table([shoes.images.reshape(-1, 784)]))
    assert np.array_equal(read_csv_images(tmp_path / "a.csv"), shoes.images)


def test_two_datasets_in_one_directory_are_not_merged(tmp_path, digits, clothes):
    np.savez(tmp_path / "first.npz", x=digits.images, y=digits.labels)
    more_digits = load_dataset("mnist").test.take(slice(200, 400))
    np.savez(tmp_path / "second.npz", x=more_digits.images, y=more_digits.labels)
    assert read_dataset_source(tmp_path).image_count == 400
    for labels, reason in ((clothes.labels, "look different"), (np.arange(200) % 49, "numbers of")):
        np.savez(tmp_path / "second.npz", x=clothes.images, y=labels)
        with pytest.raises(UserError, match=f"different datasets.*{reason}"):
            read_dataset_source(tmp_path)


def test_file_with_a_few_of_the_classes_is_merged(tmp_path, digits):
    supplement = load_dataset("mnist").validation.take(slice(300))
    supplement = supplement.take(np.isin(supplement.labels, (1, 4, 7)))
    for name, (images, labels) in {"all": digits, "more": supplement}.items():
        np.savez(tmp_path / f"{name}.npz", x=images, y=labels)
    assert read_dataset_source(tmp_path).image_count == 200 + len(supplement.labels)


def test_splits_of_one_archive_may_look_different(tmp_path, digits, clothes):
    arrays = dict(zip(("x_train", "y_train", "x_test", "y_test"), (*digits, *clothes), strict=True))
    assert read_dataset_source(write_npz(tmp_path, **arrays)).image_count == 400


@pytest.mark.parametrize(
    ("stems", "expected_classes"),
    [
        (["hot_dog", "hot_tub"], ("hot_dog", "hot_tub")),
        (["x", "y", "z"], ("x", "y", "z")),
        (["full-numpy_bitmap-cat", "full-numpy_bitmap-t-shirt"], ("cat", "t-shirt")),
        (["full%2Fnumpy_bitmap%2Fcat", "full%2Fnumpy_bitmap%2Fhot%20dog"], ("cat", "hot dog")),
    ],
)
def test_class_file_names_lose_only_a_download_prefix(tmp_path, stems, expected_classes):
    for index, stem in enumerate(stems):
        np.save(tmp_path / f"{stem}.npy", IMAGES[index::3])
    assert read_dataset_source(tmp_path).classes == expected_classes


def test_one_array_per_class_is_named_after_its_file(tmp_path, monkeypatch):
    for index, name in enumerate(("cat", "hot air balloon", "train")):
        np.save(tmp_path / f"full_numpy_bitmap_{name}.npy", IMAGES[index::3].reshape(-1, 784))
    expected = sort_samples(IMAGES, ["cat", "hot air balloon", "train"] * 10)
    assert get_samples(read_dataset_source(tmp_path)) == expected
    monkeypatch.setattr(limits, "MAX_IMAGE_COUNT", 24)
    preview = read_dataset_source(tmp_path)
    assert preview.image_count == 24
    assert any("first 8 of the 10" in warning for warning in preview.warnings)


@pytest.mark.parametrize(
    "name", ["train.csv", "a.npz", "a.npy", "a.zip", "train-images-idx3-ubyte.gz", "a.tra.Z"]
)
@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"),
        (b"\x1f\x9d\x90" + bytes(range(200)), "Unix compress"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        (pickle.dumps([1]), "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_download_error_names_its_format(tmp_path, name, content, expected_message):
    directory = write_directory(tmp_path, {name: content})
    for path in (directory, directory / name):
        with pytest.raises(UserError, match=expected_message):
            read_dataset_source(path)


def test_compressed_file_is_reported_before_a_table_of_features(tmp_path):
    files = {"orig.tra.Z": b"\x1f\x9d\x90" * 100, "a.tra": b" 47,100, 27, 81, 57, 37, 26,  0, 8\n"}
    with pytest.raises(UserError, match=r"orig\.tra\.Z is compressed with Unix compress"):
        read_dataset_source(write_directory(tmp_path, files))
