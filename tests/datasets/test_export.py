import numpy as np

from mnist_demo.datasets.dataset import SPLIT_NAMES, Split
from mnist_demo.datasets.export import export_npz
from mnist_demo.datasets.importers.pipeline import read_dataset_source
from mnist_demo.datasets.registry import save_dataset
from tests.helpers.dataset_files import IMAGES, LABELS, TEST_IMAGES, TEST_LABELS


def test_export_npz_round_trips_through_import(tmp_path):
    # Unsorted classes, a white background and 0-1 values: import normalizes these in other files.
    classes = ("zèbre", "10", "2", "=1+1", "never drawn")
    splits = {
        "train": Split(255 - IMAGES, LABELS),
        "validation": Split(IMAGES // 255, LABELS + 1),
        "test": Split(TEST_IMAGES, TEST_LABELS),
    }
    dataset = save_dataset("mine", classes, splits, "object", "Class 4b")
    (tmp_path / "mine.npz").write_bytes(export_npz(dataset))
    preview = read_dataset_source(tmp_path / "mine.npz")
    assert (preview.classes, preview.framing, preview.credit) == (classes, "object", "Class 4b")
    for split_name in SPLIT_NAMES:
        assert np.array_equal(preview.splits[split_name].images, splits[split_name].images)
        assert np.array_equal(preview.splits[split_name].labels, splits[split_name].labels)
