"""The `import-model` command."""

from pathlib import Path

import click

from mnist_demo.cli.options import PATH_TYPE, json_option, print_result
from mnist_demo.models.input_scaling import INPUT_SCALINGS


@click.command("import-model")
@click.argument("path", type=PATH_TYPE)
@click.option("--name", required=True)
@click.option("--dataset", "dataset_name", help="Its training dataset. Default: detected.")
@click.option(
    "--pixels", "input_scaling", type=click.Choice(list(INPUT_SCALINGS)), help="Default: detected."
)
@click.option(
    "--weights", "weights_path", type=PATH_TYPE, help="For a Keras .json. Default: found beside it."
)
@json_option
def import_model(
    path: Path,
    name: str,
    dataset_name: str | None,
    input_scaling: str | None,
    weights_path: Path | None,
    as_json: bool,
) -> None:
    """Add a model: Keras, ONNX (from PyTorch), .tflite, or a SavedModel directory."""
    from mnist_demo.model_import.sources import import_source
    from mnist_demo.models.registry import silence_litert_banner

    silence_litert_banner()
    model_card = import_source(path, name, dataset_name, input_scaling, weights_path)
    print_result(
        as_json,
        f"{model_card.name}: {model_card.test_accuracy:.2%} on the test set. {model_card.note}",
        name=model_card.name,
        test_accuracy=model_card.test_accuracy,
        note=model_card.note,
    )
