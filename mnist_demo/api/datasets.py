"""Load and import datasets."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mnist_demo.errors import UserError, format_error

if TYPE_CHECKING:
    from mnist_demo.array_types import Framing
    from mnist_demo.datasets.dataset import Dataset


def load_dataset(name: str = "mnist") -> Dataset:
    """Load a bundled, imported or classroom dataset.

    Args:
        name: A dataset name, as printed by `mnist-demo list`.

    Example:
        >>> images, labels = load_dataset("mnist").test
        >>> images.shape
        (10000, 28, 28)
    """
    from mnist_demo.datasets import registry

    return registry.load_dataset(name)


def import_dataset(
    path: str | os.PathLike[str],
    name: str = "",
    *,
    framing: Framing | None = None,
    classes: Sequence[str] | None = None,
) -> Dataset:
    """Add a dataset, as `mnist-demo import` does. What was inferred is printed to stderr.

    Args:
        path: A file, a zip or a directory.
        name: An unused dataset name. Default: derived from the file name.
        framing: "digit" or "object". Default: detected.
        classes: Names for integer labels, in ascending label order.

    Example:
        >>> images, labels = import_dataset("train.csv", name="kaggle").train
    """
    from mnist_demo.datasets.classroom import is_classroom_dataset_name
    from mnist_demo.datasets.importers.pipeline import read_dataset_source
    from mnist_demo.datasets.registry import list_dataset_names, save_dataset
    from mnist_demo.utils.storage import make_valid_name, validate_new_name

    if framing not in (None, "digit", "object"):
        raise UserError(f"framing must be 'digit' or 'object'; got {framing!r}.")
    path, used_names = Path(path).expanduser(), list_dataset_names()
    name = name or make_valid_name(path.stem, used_names, is_reserved=is_classroom_dataset_name)
    validate_new_name(name, used_names)
    class_names = classes.split(",") if isinstance(classes, str) else classes
    try:
        preview = read_dataset_source(path, framing, class_names)
    except OSError as error:
        raise UserError(format_error(error)) from error
    for warning in preview.warnings:
        print(warning, file=sys.stderr)
    return save_dataset(name, preview.classes, preview.splits, preview.framing, preview.credit)
