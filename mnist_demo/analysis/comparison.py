"""Compare several models on one dataset, with their predictions mapped to shared classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.predictions import predict_split
from mnist_demo.array_types import FloatArray, ImageArray, LabelArray, MaskArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import list_model_cards

MAX_COMPARED_MODELS = 6
# By increasing complexity, which is the order in which a lesson presents them.
_DEFAULT_MODEL_NAMES = (
    "softmax", "mlp", "fast-cnn", "fashion-softmax", "fashion-mlp", "fashion-cnn",
)  # fmt: skip


def is_compatible(dataset: Dataset, model_card: ModelCard) -> bool:
    """Return whether the model has all of the dataset's classes and the same framing."""
    return dataset.is_compatible_with(model_card.classes) and model_card.framing == dataset.framing


def list_compatible_model_cards(dataset: Dataset) -> list[ModelCard]:
    """Return the cards of all models that can be evaluated on `dataset`."""
    model_cards, _ = list_model_cards()
    return [model_card for model_card in model_cards if is_compatible(dataset, model_card)]


def select_default_models(available_names: Sequence[str], selected_name: str) -> list[str]:
    """Return up to four of `available_names`: three defaults, followed by `selected_name`."""
    default_names = [name for name in _DEFAULT_MODEL_NAMES if name in available_names]
    names = (*(default_names or available_names)[:3], selected_name)
    return list(dict.fromkeys(name for name in names if name in available_names))


class EvaluationResult(NamedTuple):
    """One model's results on the test split, with one element per image."""

    predicted_labels: LabelArray  # indices into `Comparison.classes`
    is_correct: MaskArray
    confidence: FloatArray  # the probability of the predicted label
    true_class_probability: FloatArray


class ModelPrediction(NamedTuple):
    """One model's prediction for one image."""

    model_card: ModelCard
    label: str  # empty if there is no image
    classes: tuple[str, ...]  # the model's classes, in the order of `Comparison.classes`
    probabilities: FloatArray | None


class Comparison:
    """Models and a dataset with one shared class order.

    Models may order their classes differently and may have more classes than the dataset, so
    `classes` lists the dataset's classes and then any others.

    Args:
        dataset: The dataset whose test split is evaluated.
        models: Models that are compatible with `dataset`.

    Example:
        >>> comparison = Comparison(load_dataset("mnist"), [load_model("mlp"), load_model("cnn")])
        >>> results = [comparison.evaluate_model(model) for model in comparison.models]
    """

    def __init__(self, dataset: Dataset, models: Sequence[Model]) -> None:
        self.dataset = dataset
        self.models = list(models)
        self.model_cards = [model.model_card for model in models]
        model_classes = (class_name for model in models for class_name in model.classes)
        self.classes = tuple(dict.fromkeys((*dataset.classes, *model_classes)))

    def evaluate_model(self, model: Model) -> EvaluationResult:
        """Predict the test split, and map the predicted labels to `self.classes`."""
        predictions = predict_split(model, self.dataset)
        label_map = np.array([self.classes.index(class_name) for class_name in model.classes])
        image_indices = np.arange(len(predictions.labels))
        return EvaluationResult(
            predicted_labels=label_map[predictions.predicted_labels],
            is_correct=predictions.is_correct,
            confidence=predictions.confidence,
            true_class_probability=predictions.probabilities[image_indices, predictions.labels],
        )

    def predict_image(self, image: ImageArray | None) -> list[ModelPrediction]:
        """Return every model's prediction for `image`, or empty predictions for None."""
        predictions = []
        for model in self.models:
            classes = tuple(name for name in self.classes if name in model.classes)
            label, probabilities = "", None
            if image is not None:
                class_indices = [model.classes.index(name) for name in classes]
                probabilities = model.probabilities(image[None])[0, class_indices]
                label = classes[probabilities.argmax()]
            predictions.append(ModelPrediction(model.model_card, label, classes, probabilities))
        return predictions


def find_high_variance_images(
    results: Sequence[EvaluationResult], labels: LabelArray, max_count: int
) -> list[int]:
    """Return test indices where the true class's probability varies most between models.

    Classes are interleaved, so that no single class fills the result.
    """
    probabilities = np.array([result.true_class_probability for result in results])
    # With one model the deviation is 0, and the secondary key puts the lowest probability first.
    sort_indices = np.lexsort((probabilities.mean(axis=0), -probabilities.std(axis=0)))
    candidates = sort_indices[: 10 * max_count]
    rank_in_class = [
        np.count_nonzero(labels[candidates[:rank]] == labels[image_index])
        for rank, image_index in enumerate(candidates)
    ]
    return candidates[np.argsort(rank_in_class, kind="stable")][:max_count].tolist()


def find_high_confidence_images(results: Sequence[EvaluationResult], max_count: int) -> list[int]:
    """Return the first test indices where every model gives the true class at least 0.9.

    If there are fewer than `max_count`, the images closest to that threshold follow.
    """
    min_probability = np.min([result.true_class_probability for result in results], axis=0)
    return np.argsort(-np.minimum(min_probability, 0.9), kind="stable")[:max_count].tolist()


def find_disagreements(first: EvaluationResult, second: EvaluationResult) -> LabelArray:
    """Return test indices with different predicted labels, by decreasing minimum confidence."""
    indices = np.flatnonzero(first.predicted_labels != second.predicted_labels)
    min_confidence = np.minimum(first.confidence, second.confidence)[indices]
    return indices[np.argsort(-min_confidence, kind="stable")]
