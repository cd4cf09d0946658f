"""Match the datasets recorded in a model card to the datasets that currently exist."""

from mnist_demo.datasets.classroom import parse_classroom_id
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.datasets.registry import list_datasets
from mnist_demo.models.model_card import DatasetUsage, ModelCard


def is_same_source(usage: DatasetUsage, dataset: Dataset) -> bool:
    """Return whether `usage` refers to `dataset`.

    A classroom dataset's id changes with every drawing, so only its classroom id is compared.
    """
    usage_source_id = parse_classroom_id(usage.id) or usage.id
    return usage_source_id == (parse_classroom_id(dataset.id) or dataset.id)


def find_training_dataset(model_card: ModelCard) -> Dataset | None:
    """Return the model's primary training dataset, or None if it has been deleted."""
    datasets, _ = list_datasets()
    primary_usage = model_card.datasets[0]
    return next((dataset for dataset in datasets if is_same_source(primary_usage, dataset)), None)
