"""Lookup of datasets by name, and storage of imported ones in the data directory."""

from functools import lru_cache, partial
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from mnist_demo.array_types import Framing, LabelArray
from mnist_demo.datasets.classroom import (
    is_classroom_dataset_name,
    list_classroom_dataset_names,
    load_classroom_dataset,
)
from mnist_demo.datasets.dataset import SPLIT_NAMES, Dataset, Split
from mnist_demo.datasets.mnist import BUNDLED_DATASETS
from mnist_demo.errors import UserError
from mnist_demo.utils import storage

RECORD_FILE_NAME = "dataset.json"


class DatasetRecord(msgspec.Struct, frozen=True):
    """The content of dataset.json. Each `name` is a stored key, and is part of the format."""

    id: str = msgspec.field(name="id")
    classes: tuple[str, ...] = msgspec.field(name="classes")
    framing: Framing = msgspec.field(name="framing")
    credit: str = msgspec.field(name="credit")
    split_sizes: dict[str, int] = msgspec.field(name="counts")


def list_dataset_names() -> list[str]:
    """List the names of the bundled, classroom and imported datasets, in that order."""
    return [*BUNDLED_DATASETS, *list_classroom_dataset_names(), *_list_imported_directories()]


def list_datasets() -> tuple[list[Dataset], list[str]]:
    """Return every dataset that loads, and an error message for each one that does not."""
    datasets, error_messages = [], []
    for name in list_dataset_names():
        try:
            datasets.append(load_dataset(name))
        except UserError as error:
            error_messages.append(str(error))
    return datasets, error_messages


def load_dataset(name: str) -> Dataset:
    """Load a dataset by name. Its images are read on first access.

    Args:
        name: "mnist", "fashion-mnist", "class", or the name of an imported dataset.

    Raises:
        UserError: The dataset does not exist, is corrupt or has a newer format.

    Example:
        >>> images, labels = load_dataset("mnist").train
    """
    if name in BUNDLED_DATASETS:
        return BUNDLED_DATASETS[name]
    if is_classroom_dataset_name(name):
        return load_classroom_dataset(name)
    # Look the name up instead of joining it to a path, to prevent path traversal.
    directory = _list_imported_directories().get(name)
    if directory is None:
        raise UserError(
            f"There is no dataset {name!r}: choose from {', '.join(list_dataset_names())}."
        )
    record = storage.read_record(
        directory / RECORD_FILE_NAME, DatasetRecord, f"The dataset {name!r}"
    )
    dataset = Dataset(
        name=name,
        id=record.id,
        title=name,
        classes=record.classes,
        framing=record.framing,
        credit=record.credit,
        split_sizes=record.split_sizes,
        read_split=partial(_read_split, directory),
        read_labels=partial(_read_labels, directory),
    )
    return _intern_dataset(dataset, directory)


def save_dataset(
    name: str,
    classes: tuple[str, ...],
    splits: dict[str, Split],
    framing: Framing,
    credit: str = "",
) -> Dataset:
    """Save a new dataset atomically in the data directory, and return it.

    Args:
        name: A name that no other dataset has.
        classes: The class names, indexed by label.
        splits: A split for each of `SPLIT_NAMES`.
        framing: How the images are scaled and centered.
        credit: The authors and the license.
    """
    storage.validate_new_name(name, list_dataset_names())
    if is_classroom_dataset_name(name):
        raise UserError(f"The name {name!r} is reserved for classroom datasets: choose another.")
    record = DatasetRecord(
        id=storage.generate_id(),
        classes=classes,
        framing=framing,
        credit=credit,
        split_sizes={split_name: len(splits[split_name].labels) for split_name in SPLIT_NAMES},
    )
    datasets_directory = _get_datasets_directory()
    with storage.create_staging_directory(datasets_directory) as staging_directory:
        for split_name in SPLIT_NAMES:
            images, labels = splits[split_name]
            np.savez(staging_directory / f"{split_name}.npz", images=images, labels=labels)
        storage.write_record(staging_directory / RECORD_FILE_NAME, record)
        storage.publish_directory(staging_directory, datasets_directory / name)
    return load_dataset(name)


def delete_dataset(name: str) -> None:
    """Delete the imported dataset `name`."""
    directory = _list_imported_directories().get(name)
    if directory is None:
        raise UserError(f"Only an imported dataset can be deleted, and {name!r} is not one.")
    storage.remove_directory(directory)


def _get_datasets_directory() -> Path:
    return storage.get_data_directory() / "datasets"


def _list_imported_directories() -> dict[str, Path]:
    return storage.list_subdirectories(_get_datasets_directory())


@lru_cache(maxsize=16)
def _intern_dataset(dataset: Dataset, directory: Path) -> Dataset:
    """Return the first instance equal to `dataset`, so that all users share its loaded splits.

    `directory` is only part of the cache key.
    """
    return dataset


def _read_split(directory: Path, split_name: str) -> Split:
    return Split(_read_array(directory, split_name, "images"), _read_labels(directory, split_name))


def _read_labels(directory: Path, split_name: str) -> LabelArray:
    return _read_array(directory, split_name, "labels").astype(np.int64)


def _read_array(directory: Path, split_name: str, array_name: str) -> np.ndarray:
    path = directory / f"{split_name}.npz"
    try:
        with np.load(path) as arrays:
            return arrays[array_name]
    except (FileNotFoundError, BadZipFile, ValueError, KeyError, EOFError) as error:
        raise storage.make_corrupt_file_error(f"The dataset {directory.name!r}", path) from error
