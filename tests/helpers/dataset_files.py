"""Sample data, file writers and comparisons for the tests of dataset import."""

import struct

import numpy as np

from mnist_demo.datasets.dataset import SPLIT_NAMES


def generate_samples(sample_count=30, class_count=3, seed=0):
    """Return unique images with digit framing (noise in the central 20x20), and cyclic labels."""
    images = np.zeros((sample_count, 28, 28), np.uint8)
    images[:, 4:24, 4:24] = np.random.default_rng(seed).integers(0, 256, (sample_count, 20, 20))
    return images, np.arange(sample_count) % class_count


IMAGES, LABELS = generate_samples()
TEST_IMAGES, TEST_LABELS = generate_samples(9, seed=1)


def encode_idx(array):
    header = bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_npz(directory, **arrays):
    np.savez(directory / "a.npz", **arrays)
    return directory / "a.npz"


def write_directory(parent, content_by_name):
    directory = parent / "source"
    for name, content in content_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def sort_samples(images, labels):
    """Return sorted (image bytes, class name) pairs, for comparisons that ignore order."""
    return sorted(
        (image.tobytes(), str(label)) for image, label in zip(images, labels, strict=True)
    )


def get_samples(preview, split_names=SPLIT_NAMES):
    """Return the samples of an `ImportPreview` in the form of `sort_samples`."""
    return sorted(
        (image.tobytes(), preview.classes[label])
        for split_name in split_names
        for image, label in zip(*preview.splits[split_name], strict=True)
    )


def are_previews_equal(actual, expected):
    return actual.classes == expected.classes and all(
        np.array_equal(actual_array, expected_array)
        for split_name, split in actual.splits.items()
        for actual_array, expected_array in zip(split, expected.splits[split_name], strict=True)
    )


def assert_test_split_preserved(preview):
    """Assert that the test split is `TEST_IMAGES`, and that the other splits are `IMAGES`."""
    assert get_samples(preview, ["test"]) == sort_samples(TEST_IMAGES, TEST_LABELS)
    assert get_samples(preview, ["train", "validation"]) == sort_samples(IMAGES, LABELS)
