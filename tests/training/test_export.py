"""Tests of the exported Keras file, TensorBoard events and training script."""

import runpy
import sys

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mnist_demo import load_dataset, load_model
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.export import export_npz
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.models.model import KERAS_FILE
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, load_history, read_training_script
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.training.data_loader import DataLoader
from mnist_demo.training.script_export import generate_training_script
from tests.helpers.training import TINY_CNN, train_model

pytestmark = pytest.mark.slow


def test_softmax_quick_reaches_its_accuracy_and_writes_tensorboard_events():
    drawing_pixels = tuple(load_dataset("mnist").validation.images[1].ravel().tolist())
    model = train_model(PRESETS["softmax-quick"].recipe, drawing_pixels=drawing_pixels)
    history = load_history(model.name)
    assert model.model_card.test_accuracy >= 0.9039
    assert history[0].validation_metrics["loss"] == pytest.approx(np.log(10), abs=1e-3)
    assert history[0].drawing_probabilities == [0.1] * 10
    assert history[-1].drawing_probabilities[0] > 0.9
    final_accuracy = history[-1].validation_metrics["accuracy"]
    assert final_accuracy == pytest.approx(model.model_card.validation_accuracy)

    logs = {
        name: EventAccumulator(str(model.directory / "tensorboard" / name), {"histograms": 0})
        for name in ("train", "validation")
    }
    for split_name, log in logs.items():
        log.Reload()
        expected = [
            metrics["loss"] for point in history if (metrics := point.get_metrics(split_name))
        ]
        assert [event.value for event in log.Scalars("loss")] == pytest.approx(expected)
        assert "MatMul" in {node.op for node in log.Graph().node}
    kernel = keras.saving.load_model(model.directory / KERAS_FILE).get_weights()[0]
    assert logs["train"].Scalars("scores/kernel/sd")[-1].value == pytest.approx(kernel.std(), 1e-3)
    histogram = logs["train"].Histograms("scores/kernel")[-1].histogram_value
    assert histogram.max == pytest.approx(kernel.max(), 1e-3) and sum(histogram.bucket) > 1000


@pytest.mark.parametrize("model_name", BUNDLED_MODEL_NAMES)
def test_keras_file_matches_litert_probabilities(model_name):
    model = load_model(model_name)
    images = load_dataset(model.model_card.datasets[0].name).validation.images[:64]
    network = keras.saving.load_model(model.directory / KERAS_FILE)
    expected = network(images[..., None]).numpy()
    assert model.probabilities(images) == pytest.approx(expected, abs=1e-4)
    assert network.count_params() == model.model_card.parameter_count
    shapes = [output.shape[1:] for output in model.compute_activations(images[:1]).values()]
    assert shapes == [layer.shape for layer in model.model_card.layers]


def run_script(script, dataset, directory, monkeypatch):
    """Run `script` on `dataset`, and return its global variables."""
    (directory / "train.py").write_text(script, encoding="utf-8")
    (directory / "data.npz").write_bytes(export_npz(dataset))
    monkeypatch.chdir(directory)
    monkeypatch.setattr(sys, "argv", ["train.py", "data.npz"])
    return runpy.run_path("train.py", run_name="__main__")


def test_training_script_reproduces_the_run(small_dataset, tmp_path, monkeypatch):
    recipe = TINY_CNN.with_settings(
        distortion=0.5, schedule="cosine", learning_rate=0.02, label_smoothing=0.2, steps=60
    )
    model = train_model(recipe, ("small",))
    script = read_training_script(model.name)
    assert "mnist_demo" not in script
    run_script(script, small_dataset, tmp_path, monkeypatch)

    network = keras.saving.load_model("trained.keras")
    images, labels = small_dataset.test
    probabilities = network(images[..., None]).numpy()
    accuracy = np.mean(probabilities.argmax(axis=1) == labels)
    assert network.count_params() == model.model_card.parameter_count
    assert accuracy == pytest.approx(model.model_card.test_accuracy, abs=0.03)
    for confidences in (probabilities.max(axis=1), model.probabilities(images).max(axis=1)):
        assert confidences.mean() == pytest.approx(accuracy, abs=0.03)


def test_training_script_prepares_the_same_data_as_the_run(tmp_path, monkeypatch):
    mnist = load_dataset("mnist")
    splits = {name: mnist.get_split(name).take(slice(100)) for name in SPLIT_NAMES}
    dataset = save_dataset("few", mnist.classes, splits, "digit")
    recipe = Recipe(generated=50, exclude_classes="3", label_noise=0.3, steps=1)
    run_config = RunConfig("", recipe, ("few",))
    plan = plan_run(run_config)
    script = generate_training_script(run_config, plan, 1).partition("def generate_batches")[0]
    variables = run_script(script, dataset, tmp_path, monkeypatch)

    data_loader = DataLoader(recipe, plan)
    true_labels = {
        image.tobytes(): label
        for image, label in zip(data_loader.train.images, data_loader.true_labels, strict=True)
    }
    expected_labels = [true_labels[image.tobytes()] for image in variables["images"]]
    assert len(expected_labels) == len(true_labels) > plan.image_counts[0]
    assert 3 not in variables["labels"]
    assert np.count_nonzero(variables["labels"] != expected_labels) == np.count_nonzero(
        data_loader.train.labels != data_loader.true_labels
    )
