"""Predict a whole dataset split, which is the input to most metrics, and filter the result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import FloatArray, LabelArray, MaskArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.metrics import softmax
from mnist_demo.models.model import Model
from mnist_demo.utils.cache import CacheKey, array_cache


class SplitPredictions(NamedTuple):
    """A model's predictions for every image of a split. Labels index the model's classes."""

    probabilities: FloatArray  # (image_count, class_count)
    predicted_labels: LabelArray
    labels: LabelArray

    @property
    def is_correct(self) -> MaskArray:
        return self.predicted_labels == self.labels

    @property
    def confidence(self) -> FloatArray:
        """The probability of each predicted label."""
        return self.probabilities[np.arange(len(self.predicted_labels)), self.predicted_labels]


type PredictionFilter = Callable[[SplitPredictions], LabelArray]  # returns image indices


def predict_split(model: Model, dataset: Dataset, split_name: str = "test") -> SplitPredictions:
    """Predict every image of a split, reusing stored or cached logits if they exist.

    Args:
        model: A model whose classes include all of the dataset's.
        dataset: The dataset to predict.
        split_name: "train", "validation", "test" or "all".

    Example:
        >>> predictions = predict_split(load_model("mlp"), load_dataset("mnist"))
        >>> accuracy = predictions.is_correct.mean()
    """
    images, labels = dataset.get_remapped_split(split_name, model.classes)
    logits = model.get_stored_logits(dataset, split_name)
    if logits is None:
        cache_key = _make_cache_key(model, dataset, split_name)
        logits = array_cache.get_or_compute(cache_key, lambda: model.compute_logits(images))
    return SplitPredictions(softmax(logits), logits.argmax(axis=1), labels)


def are_predictions_cached(model: Model, dataset: Dataset, split_name: str = "test") -> bool:
    """Return whether `predict_split` can return without running the model."""
    return (
        model.get_stored_logits(dataset, split_name) is not None
        or _make_cache_key(model, dataset, split_name) in array_cache
    )


def find_misclassified(predictions: SplitPredictions) -> LabelArray:
    """Return the indices of misclassified images, in dataset order."""
    return np.flatnonzero(~predictions.is_correct)


def sort_by_confidence(predictions: SplitPredictions) -> LabelArray:
    """Return the indices of all images, by increasing confidence."""
    return np.argsort(predictions.confidence, kind="stable")


def find_confident_errors(predictions: SplitPredictions) -> LabelArray:
    """Return the indices of misclassified images, by decreasing confidence."""
    indices = find_misclassified(predictions)
    return indices[np.argsort(-predictions.confidence[indices], kind="stable")]


def _make_cache_key(model: Model, dataset: Dataset, split_name: str) -> CacheKey:
    return "logits", model.model_card.id, dataset.id, split_name
