"""The commands that import, export, list and delete datasets and models."""

import sys
from pathlib import Path
from typing import Any

import click

from mnist_demo.cli.options import PATH_TYPE, check_output_path, json_option, print_result


@click.command("import")
@click.argument("path", type=PATH_TYPE)
@click.option("--name", required=True)
@click.option("--framing", type=click.Choice(["digit", "object"]), help="Default: detected.")
@click.option("--classes", help="Names for numeric labels, in ascending order: a,b,c.")
@click.option("--preview", "is_dry_run", is_flag=True, help="Print a summary and save nothing.")
@json_option
def import_dataset(
    path: Path, name: str, framing: Any, classes: str | None, is_dry_run: bool, as_json: bool
) -> None:
    """Add a dataset: a table, IDX, NumPy, UNIPEN, or a directory or zip of images."""
    from mnist_demo.datasets.importers.pipeline import read_dataset_source
    from mnist_demo.datasets.registry import list_dataset_names, save_dataset
    from mnist_demo.utils.storage import validate_new_name

    validate_new_name(name, list_dataset_names())
    preview = read_dataset_source(path, framing, classes.split(",") if classes else None)
    for warning in preview.warnings:
        print(warning, file=sys.stderr)
    if not is_dry_run:
        save_dataset(name, preview.classes, preview.splits, preview.framing, preview.credit)
    split_sizes = {split_name: len(split.labels) for split_name, split in preview.splits.items()}
    text = f"{name}: {preview.image_count:,} images in {len(preview.classes)} classes; "
    text += ", ".join(f"{size:,} {split_name}" for split_name, size in split_sizes.items())
    print_result(
        as_json,
        text,
        name=name,
        count=preview.image_count,
        classes=preview.classes,
        parts=split_sizes,
    )


@click.command("export")
@click.argument("dataset_name", metavar="DATASET")
@click.argument("output_path", metavar="FILE", type=PATH_TYPE)
def export_dataset(dataset_name: str, output_path: Path) -> None:
    """Write a dataset to a new .npz file."""
    from mnist_demo.datasets.export import export_npz
    from mnist_demo.datasets.registry import load_dataset
    from mnist_demo.utils.storage import write_atomically

    check_output_path(output_path)
    write_atomically(output_path, export_npz(load_dataset(dataset_name)))


@click.command("delete")
@click.argument("kind", type=click.Choice(["model", "dataset"]))
@click.argument("name")
@click.confirmation_option(prompt="Delete it permanently?")
def delete_resource(kind: str, name: str) -> None:
    """Delete a model or a dataset that you added, even a corrupt one."""
    from mnist_demo.runs.management import delete_dataset, delete_model

    if kind == "model":
        delete_model(name)
    else:
        delete_dataset(name)


@click.command("list")
@json_option
def list_resources(as_json: bool) -> None:
    """List the models and datasets."""
    from mnist_demo.datasets.registry import list_datasets
    from mnist_demo.models.registry import list_model_cards

    model_cards, model_errors = list_model_cards()
    datasets, dataset_errors = list_datasets()
    for model_card in model_cards:
        dataset_names = [usage.name for usage in model_card.datasets]
        print_result(
            as_json,
            f"model    {model_card.name:<20} {model_card.test_accuracy:>7.2%} "
            f"{model_card.parameter_count:>10,} parameters  {' + '.join(dataset_names)}",
            kind="model",
            name=model_card.name,
            classes=model_card.classes,
            test_accuracy=model_card.test_accuracy,
            parameters=model_card.parameter_count,
            data=dataset_names,
        )
    for dataset in datasets:
        image_count = sum(dataset.split_sizes.values())
        print_result(
            as_json,
            f"dataset  {dataset.name:<20} {image_count:>18,} images      "
            f"{len(dataset.classes)} classes",
            kind="dataset",
            name=dataset.name,
            count=image_count,
            classes=dataset.classes,
        )
    for error_message in model_errors + dataset_errors:
        print(error_message, file=sys.stderr)
