import pytest

from mnist_demo import UserError, import_model, load_dataset
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.models import precomputation


@pytest.fixture
def small_dataset(data_directory, monkeypatch):
    """A dataset of 100 images per split, which keeps an import fast."""
    # Both steps only serve `Prediction.unsure`, and take longer than the rest of an ONNX import.
    monkeypatch.setattr(precomputation, "are_mostly_digits", lambda images: True)
    monkeypatch.setattr(precomputation, "OUTLIER_COUNT", 30)
    mnist = load_dataset("mnist")
    splits = {name: mnist.get_split(name).take(slice(100)) for name in SPLIT_NAMES}
    return save_dataset("small", mnist.classes, splits, "digit")


@pytest.fixture
def parity_dataset(small_dataset):
    """The images of `small_dataset` in two classes."""
    splits = {name: small_dataset.get_split(name) for name in SPLIT_NAMES}
    splits = {name: split._replace(labels=split.labels % 2) for name, split in splits.items()}
    return save_dataset("parity", ("even", "odd"), splits, "digit")


@pytest.fixture
def assert_rejected(data_directory):
    """A function that checks the error of an import, and that it leaves no model behind."""

    def assert_rejected(source, error_pattern, **options):
        with pytest.raises(UserError, match=error_pattern):
            import_model(source, "imported", **options)
        assert not list(data_directory.glob("models/*"))

    return assert_rejected
