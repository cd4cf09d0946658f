"""Tests of what the training loop learns, without the export."""

import numpy as np
import pytest

from mnist_demo import load_dataset, load_model
from mnist_demo.runs.config import RunConfig, create_run_config
from tests.helpers.training import TINY_CNN, train_network_only

pytestmark = pytest.mark.slow


def train_preset(preset_name, **settings):
    """Return the network, and the validation metrics and final train metrics of its run."""
    network, history = train_network_only(create_run_config(preset_name, **settings))
    return network, [point.validation_metrics for point in history], history[-1].train_metrics


def test_equal_seeds_produce_equal_weights(small_dataset):
    recipes = [TINY_CNN.with_settings(distortion=1.0, steps=3, seed=seed) for seed in (1, 1, 2)]
    networks = [train_network_only(RunConfig("", recipe, ("small",)))[0] for recipe in recipes]
    weights = [np.concatenate([*map(np.ravel, network.get_weights())]) for network in networks]
    assert np.array_equal(weights[0], weights[1]) and not np.allclose(weights[0], weights[2])


def test_too_fast_preset_has_low_accuracy():
    _, metrics, _ = train_preset("too-fast")
    assert metrics[-1]["accuracy"] < 0.5


def test_overfit_preset_increases_validation_loss():
    _, metrics, train_metrics = train_preset("overfit", report_every=20)
    losses = [point["loss"] for point in metrics]
    assert train_metrics["accuracy"] == 1 and losses[-2] > 1.1 * min(losses)


def test_no_activation_preset_matches_softmax_accuracy():
    _, metrics, _ = train_preset("no-activation", report_every=10_000)
    expected = load_model("softmax").model_card.validation_accuracy
    assert metrics[-1]["accuracy"] == pytest.approx(expected, abs=0.01)


def test_missing_class_preset_never_predicts_the_class():
    network, metrics, train_metrics = train_preset("missing-class", epochs=1, report_every=200)
    images = load_dataset("mnist").validation.images[:1000, ..., None]
    assert 0 not in network(images).numpy().argmax(axis=1)
    assert 0.8 < metrics[-1]["accuracy"] < 0.91 < train_metrics["accuracy"]


def test_noisy_labels_preset_loses_validation_accuracy_as_it_memorizes():
    _, metrics, train_metrics = train_preset("noisy-labels", report_every=200)
    accuracies = [point["accuracy"] for point in metrics]
    assert train_metrics["accuracy"] > 0.95 and accuracies[-1] < max(accuracies) - 0.15


@pytest.mark.parametrize("layers", [{"dense": "16, 16"}, {"conv": "5x5x4/2"}])
def test_hidden_layers_added_to_softmax_learn(layers):
    _, metrics, _ = train_preset("softmax-quick", steps=300, report_every=300, **layers)
    assert metrics[-1]["accuracy"] > 0.8
