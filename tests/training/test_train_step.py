"""Tests of the training step, with Keras as the reference implementation."""

from functools import partial

import keras
import numpy as np
import pytest

from mnist_demo.models.architecture import count_parameters
from mnist_demo.models.recipe import Recipe
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.training.data_loader import DataLoader
from mnist_demo.training.network import build_network
from mnist_demo.training.train_step import WARMUP_FRACTION, TrainStep, compute_learning_rates
from tests.helpers.training import TINY_CNN

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("optimizer", "keras_optimizer"),
    [
        ("sgd", keras.optimizers.SGD),
        ("momentum", partial(keras.optimizers.SGD, momentum=0.9)),
        ("adam", keras.optimizers.Adam),
    ],
)
def test_train_step_matches_keras_weight_updates(optimizer, keras_optimizer):
    recipe = TINY_CNN.with_settings(
        optimizer=optimizer,
        learning_rate=0.001 if optimizer == "adam" else 0.05,
        dropout=0.0,
        weight_decay=0.5,
        label_smoothing=0.1,
        activation="tanh",
    )
    plan = plan_run(RunConfig("", recipe, ("mnist",)))
    keras.utils.set_random_seed(0)
    network, reference = build_network(recipe, plan.layers), build_network(recipe, plan.layers)
    reference.set_weights(network.get_weights())
    assert network.count_params() == count_parameters(plan.layers)

    TrainStep(network, recipe, plan, DataLoader(recipe, plan)).run_steps(4)
    reference.compile(
        keras_optimizer(learning_rate=recipe.learning_rate, weight_decay=0.5),
        keras.losses.CategoricalCrossentropy(label_smoothing=0.1),
    )
    data_loader = DataLoader(recipe, plan)
    for indices in data_loader.get_batch_indices(4):
        images, labels = data_loader.train.take(indices)
        reference.train_on_batch(images[..., None], np.eye(10)[labels])
    for actual, expected in zip(network.get_weights(), reference.get_weights(), strict=True):
        assert actual == pytest.approx(expected, abs=1e-4)


def test_compute_learning_rates_matches_keras_cosine_decay():
    warmup_steps = int(WARMUP_FRACTION * 40)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, 40 - warmup_steps, warmup_target=0.1, warmup_steps=warmup_steps
    )
    actual = compute_learning_rates(Recipe(schedule="cosine", learning_rate=0.1), 40)
    assert actual == pytest.approx([float(schedule(step)) for step in range(40)], abs=1e-6)
