"""The `evaluate` command."""

import click

from mnist_demo.cli.options import json_option, print_result


@click.command("evaluate")
@click.argument("model_name", metavar="MODEL")
@click.option("--dataset", "dataset_name", help="Default: the one that the model was tested on.")
@click.option(
    "--split",
    "split_name",
    type=click.Choice(["train", "validation", "test", "all"]),
    default="test",
)
@json_option
def evaluate_model(
    model_name: str, dataset_name: str | None, split_name: str, as_json: bool
) -> None:
    """Measure a model's accuracy on a dataset."""
    from mnist_demo.analysis.model_evaluation import evaluate_split
    from mnist_demo.datasets.registry import load_dataset
    from mnist_demo.models.registry import load_model, silence_litert_banner

    silence_litert_banner()
    model = load_model(model_name)
    dataset = load_dataset(dataset_name or model.model_card.datasets[0].name)
    evaluation = evaluate_split(model, dataset, split_name)
    text = f"{evaluation.accuracy:.2%} of {len(evaluation.images):,} images\n{evaluation.warning}"
    print_result(
        as_json,
        text.strip(),
        accuracy=evaluation.accuracy,
        count=len(evaluation.images),
        confidence_interval=evaluation.confidence_interval,
        warning=evaluation.warning or None,
        classes=evaluation.classes,
        per_class=evaluation.list_class_metrics(),
        confusion_matrix=evaluation.confusion_matrix.tolist(),
    )
