"""Resolve a model or a dataset that is given either as an object or by name."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from mnist_demo.errors import UserError

if TYPE_CHECKING:
    from mnist_demo.datasets.dataset import Dataset
    from mnist_demo.models.model import Model


def resolve_model(model: Model | str) -> Model:
    from mnist_demo.models.model import Model
    from mnist_demo.models.registry import load_model

    return _resolve_argument(model, Model, load_model)


def resolve_dataset(dataset: Dataset | str) -> Dataset:
    from mnist_demo.datasets.dataset import Dataset
    from mnist_demo.datasets.registry import load_dataset

    return _resolve_argument(dataset, Dataset, load_dataset)


def _resolve_argument[T](value: object, expected_type: type[T], load: Callable[[str], T]) -> T:
    if isinstance(value, str):
        return load(value)
    if isinstance(value, expected_type):
        return value
    kind = expected_type.__name__.lower()
    raise UserError(
        f"{kind} must be a name, or the result of load_{kind} or import_{kind}; "
        f"got {type(value).__name__}."
    )
