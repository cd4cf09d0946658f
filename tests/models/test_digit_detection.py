"""Which detector a model uses, and when a whole split is unlike its training data."""

from copy import replace

import numpy as np
import pytest

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.dataset import DIGIT_CLASSES, SPLIT_NAMES
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.datasets.synthetic.generation import generate_digit_paths, render_paths
from mnist_demo.models.digit_detection import DIGIT_DATA_KEY
from mnist_demo.models.model import ARRAYS_FILE, NOT_A_DIGIT_REASON, NOVELTY_REASON
from mnist_demo.models.model_card import DatasetUsage, read_model_card, write_model_card
from mnist_demo.models.precomputation import write_model_arrays
from tests.helpers.factories import copy_model


def render_zigzag():
    path = np.array([[0, 0], [15, 90], [30, 0], [45, 90], [60, 0], [75, 90], [90, 0]], float)
    return render_paths([path], np.random.default_rng(0))


def simulate_chest_x_rays(rng, image_count=20):
    y, x = np.mgrid[:28, :28]
    lungs = sum(np.exp(-(((x - center) / 4) ** 2) - ((y - 13) / 8) ** 2) for center in (7, 20))
    images = 190 - rng.uniform(60, 130, (image_count, 1, 1)) * lungs
    return (images + rng.normal(0, 6, images.shape)).astype(np.uint8)


def save_as_digit_classes(dataset_name):
    """Save a sample of a bundled dataset under another name, with the classes 0 to 9."""
    split = load_dataset(dataset_name).test.take(slice(200))
    return save_dataset("copy", DIGIT_CLASSES, dict.fromkeys(SPLIT_NAMES, split), "digit")


@pytest.mark.parametrize("model_name", ["handwriting", "softmax", "mlp"])
def test_unsure_prediction_has_a_reason_and_a_sure_one_has_none(model_name):
    images = [render_zigzag(), load_dataset("mnist").test.images[0]]
    zigzag, digit = load_model(model_name).predict_batch(images)
    assert (zigzag.unsure, zigzag.reason) == (True, NOT_A_DIGIT_REASON)
    assert (digit.unsure, digit.reason) == (False, "")
    assert zigzag.inlier_score < 1 < digit.inlier_score


@pytest.mark.parametrize("model_name", ["handwriting", "softmax", "fashion-softmax", "fashion-cnn"])
def test_describe_data_mismatch_reports_x_rays_and_noise(model_name):
    model, rng = load_model(model_name), np.random.default_rng(0)
    assert "unlike" in model.describe_data_mismatch(simulate_chest_x_rays(rng))
    assert "unlike" in model.describe_data_mismatch(rng.random((20, 28, 28)))
    dataset = load_dataset(model.model_card.datasets[0].name)
    assert model.describe_data_mismatch(dataset.test.images[:50]) == ""
    assert model.describe_data_mismatch(dataset.test.images[:0]) == ""


def test_describe_data_mismatch_reports_clothes_but_not_drawn_digits():
    model, rng = load_model("softmax"), np.random.default_rng(0)
    drawings = [render_paths(generate_digit_paths(digit, rng), rng) for digit in range(10)]
    assert model.describe_data_mismatch(drawings) == ""
    assert "unlike" in model.describe_data_mismatch(load_dataset("fashion-mnist").test.images[:50])


@pytest.mark.parametrize(
    ("dataset_name", "expected_reason"),
    [("mnist", NOT_A_DIGIT_REASON), ("fashion-mnist", NOVELTY_REASON)],
)
def test_write_model_arrays_chooses_the_detector_by_content(dataset_name, expected_reason):
    dataset, original = save_as_digit_classes(dataset_name), load_model("softmax")
    directory = copy_model("softmax", "mine")
    write_model_arrays(
        original.runtime, original.model_card.layers, [dataset], DIGIT_CLASSES, directory
    )
    model = load_model("mine")
    assert model.describe_data_mismatch(dataset.test.images[:50]) == ""
    noise = np.random.default_rng(0).random((28, 28))
    assert model.predict_batch(noise)[0].reason == expected_reason


@pytest.mark.parametrize(("source_name", "expected"), [("softmax", True), ("fashion-mlp", False)])
def test_model_saved_without_digit_data_key_is_recognized_by_its_predictions(source_name, expected):
    directory = copy_model(source_name, "mine")
    with np.load(directory / ARRAYS_FILE) as archive:
        arrays = {key: archive[key] for key in archive.files if key != DIGIT_DATA_KEY}
    np.savez(directory / ARRAYS_FILE, **arrays)
    model_card = replace(
        read_model_card(directory),
        classes=DIGIT_CLASSES,
        framing="digit",
        datasets=[DatasetUsage("deleted", "id", "", 100)],
    )
    write_model_card(model_card, directory)
    assert load_model("mine").has_digit_data == expected
