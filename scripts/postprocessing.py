"""Adjustments to a bundled model's weights after its run."""

from copy import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mnist_demo.datasets.dataset import concatenate_splits
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.datasets.synthetic.generation import (
    NOVELTY_SEED,
    generate_outliers,
    generate_samples,
)
from mnist_demo.models.model import ARRAYS_FILE
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.precomputation import OUTLIER_COUNT, build_novelty_detector
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.runtime import load_runtime
from mnist_demo.runs.config import RunConfig
from mnist_demo.training.calibration import calibrate_network
from mnist_demo.training.foreground import train_in_foreground
from mnist_demo.training.network import load_saved_network

# Weak augmentation preserves differences between writers; strong augmentation limits overfitting.
FINE_TUNING_SETTINGS: tuple[dict[str, Any], ...] = (
    {"seed": 1, "learning_rate": 0.0004, "distortion": 0.3, "generated": 25_000, "epochs": 6.0},
    {"seed": 2, "learning_rate": 0.001, "distortion": 1.1, "generated": 15_000, "epochs": 9.0},
)
DETECTOR_DRAWING_COUNT = 4000
AVERAGING_NOTE = " After the run on its charts, two short further runs were averaged."


def average_fine_tuned_weights(
    model_card: ModelCard, network: keras.Sequential, dataset_names: tuple[str, ...]
) -> ModelCard:
    """Fine-tune once for each of FINE_TUNING_SETTINGS, and give `network` the mean weights."""
    recipe = model_card.recipe or Recipe()
    fine_tuned_cards = [
        train_in_foreground(
            RunConfig(
                model_card.preset_name,
                recipe.with_settings(**settings),
                dataset_names,
                parent_name=model_card.name,
            )
        )
        for settings in FINE_TUNING_SETTINGS
    ]
    weight_lists = [load_saved_network(card.name).get_weights() for card in fine_tuned_cards]
    network.set_weights([np.mean(weights, axis=0) for weights in zip(*weight_lists, strict=True)])
    seconds = sum(card.train_seconds for card in (model_card, *fine_tuned_cards))
    return replace(
        model_card, train_seconds=round(seconds, 3), note=model_card.note + AVERAGING_NOTE
    )


def calibrate_logits(model_card: ModelCard, network: keras.Sequential) -> None:
    """Undo label smoothing by temperature scaling, which changes no predicted label."""
    images, labels = concatenate_splits(
        load_dataset(usage.name).validation for usage in model_card.datasets
    )
    logits = keras.Sequential(network.layers[:-1]).predict(images[..., None], 256, verbose=0)
    calibrate_network(network, logits, labels)


def add_digit_detector(model_card: ModelCard, directory: Path) -> None:
    """Add the novelty detector that every digit model shares to the model in `directory`."""
    datasets = [load_dataset(usage.name) for usage in model_card.datasets]
    rng = np.random.default_rng(NOVELTY_SEED)
    drawings = generate_samples(DETECTOR_DRAWING_COUNT, model_card.classes, rng)
    synthetic = concatenate_splits([drawings, generate_outliers(OUTLIER_COUNT, "digit")])
    runtime = load_runtime(directory)
    detector = build_novelty_detector(runtime, model_card.layers, datasets, synthetic)
    with np.load(directory / ARRAYS_FILE) as archive:
        arrays = dict(archive)
    np.savez(directory / ARRAYS_FILE, **arrays | detector.to_arrays())


def round_weights(network: keras.Sequential) -> None:
    """Round to 16 bits, which halves the compressed size in the wheel."""
    network.set_weights([weights.astype("float16") for weights in network.get_weights()])
