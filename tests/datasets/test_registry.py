import json

import pytest

from mnist_demo.datasets.dataset import SPLIT_NAMES, Split
from mnist_demo.datasets.registry import list_datasets, load_dataset, save_dataset
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import IMAGES, LABELS


@pytest.fixture
def record_path(data_directory):
    splits = dict.fromkeys(SPLIT_NAMES, Split(IMAGES, LABELS))
    save_dataset("mine", ("a", "b", "é"), splits, "digit", "Class 4b")
    return data_directory / "datasets" / "mine" / "dataset.json"


def test_save_dataset_writes_format_1_record(record_path):
    expected = {
        "format": 1,
        "id": load_dataset("mine").id,
        "classes": ["a", "b", "é"],
        "framing": "digit",
        "credit": "Class 4b",
        "counts": {"train": 30, "validation": 30, "test": 30},
    }
    assert record_path.read_bytes() == json.dumps(expected, indent=1).encode()


@pytest.mark.parametrize(
    ("key", "value"), [("classes", 3), ("framing", "wide"), ("counts", {"train": "30"})]
)
def test_load_dataset_rejects_invalid_record_field(record_path, key, value):
    record_path.write_text(json.dumps(json.loads(record_path.read_bytes()) | {key: value}))
    with pytest.raises(UserError, match=f"'mine' is corrupt.*{key}"):
        load_dataset("mine")
    datasets, error_messages = list_datasets()
    assert [dataset.name for dataset in datasets] == ["mnist", "fashion-mnist"]
    assert len(error_messages) == 1
