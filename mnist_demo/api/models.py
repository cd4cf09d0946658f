"""Load, train and import models."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mnist_demo.api.arguments import resolve_dataset, resolve_model
from mnist_demo.models import DEFAULT_MODEL_NAME

if TYPE_CHECKING:
    from mnist_demo.datasets.dataset import Dataset
    from mnist_demo.models.model import Model


def load_model(name: str = DEFAULT_MODEL_NAME) -> Model:
    """Load a bundled, trained or imported model.

    Args:
        name: A model name, as printed by `mnist-demo list`.

    Example:
        >>> load_model("fashion-cnn").predict("shoe.jpg").label
        'Sneaker'
    """
    from mnist_demo.models import registry

    return registry.load_model(name)


def train_model(
    recipe: str,
    name: str = "",
    dataset: Dataset | str | Sequence[Dataset | str] | None = None,
    *,
    parent: Model | str | None = None,
    **settings: Any,
) -> Model:
    """Train and save a model, as `mnist-demo train` does. Interrupting it keeps the model.

    Args:
        recipe: The name of a recipe, such as "mlp" or "fast-cnn".
        name: An unused model name. Default: "my-" and the recipe's name.
        dataset: The training data, or several datasets to mix. Default: the recipe's.
        parent: A model to train further.
        **settings: Any option of `mnist-demo train`, with underscores for dashes.

    Example:
        >>> model = train_model("mlp", name="narrow", dense="32", learning_rate=0.002)
    """
    from mnist_demo.runs.config import create_run_config
    from mnist_demo.training.foreground import train_in_foreground

    datasets: Sequence[Any] = dataset if isinstance(dataset, list | tuple) else [dataset]
    dataset_names = [resolve_dataset(item).name for item in datasets if item is not None]
    parent_name = resolve_model(parent).name if parent else ""
    run_config = create_run_config(recipe, dataset_names, name, parent_name, **settings)
    return load_model(train_in_foreground(run_config).name)


def import_model(
    source: str | os.PathLike[str] | Any,
    name: str = "",
    *,
    dataset: Dataset | str | None = None,
    pixels: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Model:
    """Add your own model, which then also appears in a running app.

    Args:
        source: A `keras.Model`, a `torch.nn.Module`, or a path for `mnist-demo import-model`.
        name: An unused model name. Default: derived from the file name or the class name.
        dataset: The dataset that the model was trained on. Default: detected.
        pixels: How its inputs were scaled, such as "0-1". Default: detected.
        weights: The weights file for a Keras architecture in JSON. Default: found beside it.
        overwrite: Whether to replace your model called `name`, once the import has succeeded.

    Example:
        >>> model = import_model(network, name="mine")
    """
    from mnist_demo.model_import.sources import import_source

    dataset_name = resolve_dataset(dataset).name if dataset else None
    weights_path = Path(weights).expanduser() if weights else None
    model_card = import_source(source, name, dataset_name, pixels, weights_path, overwrite)
    return load_model(model_card.name)
