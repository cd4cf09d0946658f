"""Rebuild the bundled models: python -m scripts.build_bundled_models PEN_DIGITS [MODEL...]"""

import os
import shutil
import tempfile
from copy import replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import keras

from mnist_demo.datasets.registry import load_dataset
from mnist_demo.models.model import SCRIPT_FILE
from mnist_demo.models.model_card import ModelCard, write_model_card
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.registry import (
    BUNDLED_MODELS_DIRECTORY,
    DEFAULT_MODEL_NAME,
    get_model_directory,
)
from mnist_demo.runs.config import RunConfig
from mnist_demo.training.foreground import train_in_foreground
from mnist_demo.training.model_export import export_model
from mnist_demo.training.network import load_saved_network
from scripts.pen_digits import save_pen_digits
from scripts.postprocessing import (
    add_digit_detector,
    average_fine_tuned_weights,
    calibrate_logits,
    round_weights,
)


class BundledModelSpec(NamedTuple):
    display_name: str
    color_index: int  # a Fashion model reuses a digit model's color, as they are never compared
    preset_name: str
    dataset_names: tuple[str, ...]
    settings: dict[str, Any] = {}  # noqa: RUF012


MNIST, FASHION_MNIST = ("mnist",), ("fashion-mnist",)
MODEL_SPECS = {
    "handwriting": BundledModelSpec(
        "Handwriting",
        0,
        "best-cnn",
        ("mnist", "pendigits"),
        {"epochs": 32.0, "distortion": 0.7, "generated": 50_000},
    ),
    "softmax": BundledModelSpec("Softmax", 1, "softmax", MNIST),
    "tiny-mlp": BundledModelSpec("Tiny MLP", 5, "tiny-mlp", MNIST),
    "mlp": BundledModelSpec("MLP", 2, "mlp", MNIST),
    "cnn": BundledModelSpec("Classic CNN", 3, "cnn", MNIST),
    "fast-cnn": BundledModelSpec("Fast CNN", 4, "fast-cnn", MNIST),
    "fashion-softmax": BundledModelSpec("Fashion softmax", 1, "softmax", FASHION_MNIST),
    "fashion-mlp": BundledModelSpec("Fashion MLP", 2, "mlp", FASHION_MNIST),
    "fashion-cnn": BundledModelSpec(
        "Fashion CNN",
        0,
        "best-cnn",
        FASHION_MNIST,
        {
            "conv": "3x3x32, pool, 3x3x64, 3x3x64, pool, 3x3x128, pool",
            "epochs": 50.0,
            "distortion": 1.25,
        },
    ),
}


@click.command()
@click.argument("pen_digits", type=click.Path(exists=True, path_type=Path))
@click.argument("model_names", nargs=-1, type=click.Choice(list(MODEL_SPECS)))
def main(pen_digits: Path, model_names: tuple[str, ...]) -> None:
    """PEN_DIGITS is the directory that holds pendigits-orig.tra."""
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["MNIST_DEMO_HOME"] = data_directory
        for name in model_names or MODEL_SPECS:
            model_card = build_model(name, pen_digits)
            click.echo(
                f"{name}: {model_card.test_accuracy:.2%} in {model_card.train_seconds:.1f} s"
            )


def build_model(name: str, pen_digits: Path) -> ModelCard:
    spec = MODEL_SPECS[name]
    if "pendigits" in spec.dataset_names:
        save_pen_digits(pen_digits, "pendigits", variant_count=6)
    recipe = PRESETS[spec.preset_name].recipe.with_settings(**spec.settings)
    model_card = train_in_foreground(RunConfig(spec.preset_name, recipe, spec.dataset_names))
    directory, network = get_model_directory(model_card.name), load_saved_network(model_card.name)
    if model_card.parameter_count > 1_000_000:
        round_weights(network)
        model_card = reexport_model(model_card, network, directory)
    if name == DEFAULT_MODEL_NAME:
        save_pen_digits(pen_digits, "fewer-pendigits", variant_count=3)
        model_card = average_fine_tuned_weights(model_card, network, ("mnist", "fewer-pendigits"))
        calibrate_logits(model_card, network)
        model_card = reexport_model(model_card, network, directory)
        add_digit_detector(model_card, directory)
        (directory / SCRIPT_FILE).unlink()  # it would repeat only the first of the three runs
    model_card = replace(model_card, display_name=spec.display_name, color_index=spec.color_index)
    write_model_card(model_card, directory)
    shutil.rmtree(BUNDLED_MODELS_DIRECTORY / name, ignore_errors=True)
    directory.move(BUNDLED_MODELS_DIRECTORY / name)
    return model_card


def reexport_model(model_card: ModelCard, network: keras.Sequential, directory: Path) -> ModelCard:
    datasets = [load_dataset(usage.name) for usage in model_card.datasets]
    accuracies = export_model(network, model_card.layers, datasets, model_card.classes, directory)
    return replace(
        model_card, test_accuracy=accuracies.test, validation_accuracy=accuracies.validation
    )


if __name__ == "__main__":
    main()
