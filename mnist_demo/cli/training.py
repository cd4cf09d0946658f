"""The `train` and `tensorboard` commands."""

import os
import sys
from collections.abc import Callable
from typing import Any

import click

from mnist_demo.cli.options import json_option, print_result
from mnist_demo.errors import UserError
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import SETTING_TYPES, SETTINGS


def add_setting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate `command` with one option for each field of `Recipe`."""
    for name, setting in reversed(SETTINGS.items()):  # decorators apply from last to first
        flag, value_type = name.replace("_", "-"), SETTING_TYPES[name]
        declaration = f"--{flag}/--no-{flag}" if value_type is bool else f"--{flag}"
        has_choices = value_type is str and setting.allowed_values
        option_type = click.Choice(setting.allowed_values) if has_choices else value_type
        option = click.option(declaration, name, type=option_type, default=None, help=setting.help)
        command = option(command)
    return command


@click.command("train", epilog=f"Recipes: {', '.join(PRESETS)}.")
@click.argument("preset_name", metavar="RECIPE")
@click.option(
    "--dataset", "dataset_names", multiple=True, help="Repeat to mix; the first is tested."
)
@click.option("--name", "model_name", default="", help="The new model's name. Default: my-RECIPE.")
@click.option(
    "--from", "parent_name", default="", help="Fine-tune this model, with a low learning rate."
)
@add_setting_options
@json_option
def train_model(
    preset_name: str,
    dataset_names: tuple[str, ...],
    model_name: str,
    parent_name: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train a model. Ctrl-C stops early and saves it."""
    from mnist_demo.models.registry import silence_litert_banner
    from mnist_demo.runs.config import create_run_config
    from mnist_demo.training.foreground import train_in_foreground

    run_config = create_run_config(preset_name, dataset_names, model_name, parent_name, **settings)
    silence_litert_banner()
    model_card = train_in_foreground(run_config)
    print_result(
        as_json,
        f"{model_card.name}: {model_card.test_accuracy:.2%} on the test set, "
        f"after {model_card.train_seconds:.1f} s",
        name=model_card.name,
        test_accuracy=model_card.test_accuracy,
        validation_accuracy=model_card.validation_accuracy,
        train_seconds=model_card.train_seconds,
        steps=model_card.step_count,
    )


@click.command("tensorboard")
@click.argument("model_name", metavar="MODEL")
@click.option("--port", type=click.IntRange(1, 65535), default=6006, show_default=True)
def launch_tensorboard(model_name: str, port: int) -> int:
    """Open a model's training run in TensorBoard."""
    import subprocess

    from mnist_demo.models.model import TENSORBOARD_DIRECTORY
    from mnist_demo.models.registry import get_model_directory

    log_directory = get_model_directory(model_name) / TENSORBOARD_DIRECTORY
    if not log_directory.is_dir():
        raise UserError(
            f"The model {model_name!r} was not trained by mnist-demo, so it has no logs."
        )
    arguments = ["--logdir", os.fspath(log_directory), "--port", str(port), "--host", "localhost"]
    return subprocess.call([sys.executable, "-m", "tensorboard.main", *arguments])
