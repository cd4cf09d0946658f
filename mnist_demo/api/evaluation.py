"""Evaluate and compare models, and generate adversarial examples."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

from mnist_demo.analysis import DEFAULT_MAX_PERTURBATION
from mnist_demo.api.arguments import resolve_dataset, resolve_model
from mnist_demo.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from mnist_demo.analysis.model_evaluation import Evaluation
    from mnist_demo.array_types import ImageArray
    from mnist_demo.datasets.dataset import Dataset
    from mnist_demo.models.model import Model


def evaluate_model(
    model: Model | str, dataset: Dataset | str | None = None, split: str = "test"
) -> Evaluation:
    """Measure a model on a dataset, and warn if the images are unlike its training data.

    Args:
        model: A model or its name.
        dataset: A dataset or its name. Default: the one that the model was tested on.
        split: "train", "validation", "test" or "all".

    Example:
        >>> evaluation = evaluate_model("mlp")
        >>> evaluation.accuracy, evaluation.per_class, evaluation.plot_confusion_matrix()
    """
    from mnist_demo.analysis.model_evaluation import evaluate_split

    model = resolve_model(model)
    dataset = resolve_dataset(dataset or model.model_card.datasets[0].name)
    evaluation = evaluate_split(model, dataset, split)
    if evaluation.warning:
        warnings.warn(f"{model.name}: {evaluation.warning}", stacklevel=2)
    return evaluation


def compare_models(
    models: Iterable[Model | str], dataset: Dataset | str | None = None, split: str = "test"
) -> pd.DataFrame:
    """Return a table of accuracies with 95% confidence intervals, best first.

    Its `p_value` is McNemar's test against the best model: below 0.05, the gap is significant.

    Args:
        models: Models or their names.
        dataset: A dataset or its name. Default: the one that the first model was tested on.
        split: "train", "validation", "test" or "all".

    Example:
        >>> compare_models(["softmax", "mlp", "cnn"])
    """
    from mnist_demo.analysis.model_evaluation import evaluate_split, tabulate_evaluations

    if isinstance(models, str) or not isinstance(models, Iterable):
        models = [models]
    if not (loaded_models := list(map(resolve_model, models))):
        raise UserError("models must have at least one model; got none.")
    dataset = resolve_dataset(dataset or loaded_models[0].model_card.datasets[0].name)
    return tabulate_evaluations(evaluate_split(model, dataset, split) for model in loaded_models)


def generate_adversarial_example(
    model: Model | str,
    image: ImageArray,
    target_label: str | int,
    max_perturbation: int = DEFAULT_MAX_PERTURBATION,
) -> ImageArray:
    """Change `image` slightly so that `model` predicts `target_label`, or return the best attempt.

    Args:
        model: A model or its name.
        image: A preprocessed 28x28 image, such as one from a dataset or `Prediction.image`.
        target_label: The name of a class, or its index.
        max_perturbation: The largest change to any pixel, in gray levels.

    Example:
        >>> seven = load_dataset("mnist").test.images[0]
        >>> altered = generate_adversarial_example("mlp", seven, target_label="3")
    """
    from mnist_demo.analysis import adversarial
    from mnist_demo.utils.progress import create_progress_bar

    model = resolve_model(model)
    with create_progress_bar(model.name, 100, bar_format="{l_bar}{bar}|") as progress_bar:
        return adversarial.generate_adversarial_example(
            model,
            image,
            target_label,
            max_perturbation,
            lambda fraction: progress_bar.update(round(100 * fraction) - progress_bar.n),
        )
