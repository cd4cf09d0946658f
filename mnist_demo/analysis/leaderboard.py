"""Rank models on a dataset from their cards and cached measurements, without loading them."""

import timeit
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.classification_metrics import compute_accuracy_interval
from mnist_demo.analysis.predictions import predict_split
from mnist_demo.analysis.provenance import is_same_source
from mnist_demo.array_types import IMAGE_SIZE
from mnist_demo.datasets.dataset import Dataset, are_digit_classes
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import get_model_directory
from mnist_demo.models.runtime import get_network_path
from mnist_demo.utils.cache import CacheKey, array_cache
from mnist_demo.utils.csv_export import escape_as_text, format_csv

_CSV_HEADER = (
    "model", "test_accuracy", "low_95", "high_95", "parameters", "bytes", "train_seconds",
    "one_picture_ms", "other_data",
)  # fmt: skip


class LeaderboardEntry(NamedTuple):
    """One model's test accuracy, size and latency."""

    model_card: ModelCard
    accuracy: float
    confidence_interval: tuple[float, float]
    file_bytes: int
    latency_seconds: float | None  # for one image; None until it is measured
    other_training_data: list[str] | None  # besides the ranked dataset; None if unknown


def is_benchmarked(model_card: ModelCard, dataset: Dataset) -> bool:
    """Return whether both accuracy and latency are available without loading the model."""
    return _has_accuracy(model_card, dataset) and _has_latency(model_card)


def benchmark_model(model_card: ModelCard, dataset: Dataset) -> None:
    """Measure and cache the accuracy and latency. The model does not remain in memory."""
    _get_accuracy(model_card, dataset)
    _get_latency_seconds(model_card)


def build_leaderboard(model_cards: Iterable[ModelCard], dataset: Dataset) -> list[LeaderboardEntry]:
    """Return entries by decreasing accuracy, without running any model.

    Args:
        model_cards: The models to rank. A model whose accuracy on `dataset` is neither in its
            card nor cached by `benchmark_model` is omitted.
        dataset: The dataset whose test split determines the ranking.

    Example:
        >>> mnist = load_dataset("mnist")
        >>> entries = build_leaderboard(list_compatible_model_cards(mnist), mnist)
    """
    test_count = dataset.split_sizes["test"]
    entries = []
    for model_card in model_cards:
        if not _has_accuracy(model_card, dataset):
            continue
        try:
            file_bytes = get_network_path(get_model_directory(model_card.name)).stat().st_size
        except UserError, FileNotFoundError:  # deleted since its card was read
            continue
        accuracy = _get_accuracy(model_card, dataset)
        entry = LeaderboardEntry(
            model_card=model_card,
            accuracy=accuracy,
            confidence_interval=compute_accuracy_interval(round(accuracy * test_count), test_count),
            file_bytes=file_bytes,
            latency_seconds=_get_latency_seconds(model_card) if _has_latency(model_card) else None,
            other_training_data=_list_other_training_data(model_card, dataset),
        )
        entries.append(entry)
    return sorted(entries, key=lambda entry: -entry.accuracy)


def format_leaderboard_csv(entries: Iterable[LeaderboardEntry]) -> str:
    """Return `entries` as CSV text with a header row."""
    return format_csv(_CSV_HEADER, map(_format_csv_row, entries))


def _format_csv_row(entry: LeaderboardEntry) -> list[str | float]:
    model_card, other_data = entry.model_card, entry.other_training_data
    return [
        escape_as_text(model_card.name),
        *(round(fraction, 5) for fraction in (entry.accuracy, *entry.confidence_interval)),
        model_card.parameter_count,
        entry.file_bytes,
        model_card.train_seconds if model_card.recipe else "",
        "" if entry.latency_seconds is None else round(entry.latency_seconds * 1000, 4),
        "unknown" if other_data is None else escape_as_text(", ".join(other_data)),
    ]


def _list_other_training_data(model_card: ModelCard, dataset: Dataset) -> list[str] | None:
    if model_card.recipe is None:  # an imported model
        return None
    names = [usage.name for usage in model_card.datasets if not is_same_source(usage, dataset)]
    if model_card.recipe.generated and are_digit_classes(model_card.classes, model_card.framing):
        names.append("generated digits")
    if model_card.parent_name:
        names.append(f"whatever {model_card.parent_name} had learned")
    return names


def _is_primary_dataset(model_card: ModelCard, dataset: Dataset) -> bool:
    return model_card.datasets[0].id == dataset.id


def _has_accuracy(model_card: ModelCard, dataset: Dataset) -> bool:
    return (
        _is_primary_dataset(model_card, dataset)
        or _make_accuracy_key(model_card, dataset) in array_cache
    )


def _has_latency(model_card: ModelCard) -> bool:
    return _make_latency_key(model_card) in array_cache


def _get_accuracy(model_card: ModelCard, dataset: Dataset) -> float:
    def measure_accuracy() -> np.ndarray:
        return np.array(predict_split(_load_uncached_model(model_card), dataset).is_correct.mean())

    if _is_primary_dataset(model_card, dataset):
        return model_card.test_accuracy
    cache_key = _make_accuracy_key(model_card, dataset)
    return float(array_cache.get_or_compute(cache_key, measure_accuracy))


def _get_latency_seconds(model_card: ModelCard) -> float:
    def measure_latency() -> np.ndarray:
        model = _load_uncached_model(model_card)
        images = np.full((1, IMAGE_SIZE, IMAGE_SIZE), 128, np.uint8)
        durations = timeit.repeat(lambda: model.compute_logits(images), number=1, repeat=15)
        return np.array(min(durations))  # other load on the machine can only add time

    return float(array_cache.get_or_compute(_make_latency_key(model_card), measure_latency))


def _load_uncached_model(model_card: ModelCard) -> Model:
    """Bypass `load_model`, whose cache would evict the models that are serving users."""
    return Model(get_model_directory(model_card.name), model_card)


def _make_accuracy_key(model_card: ModelCard, dataset: Dataset) -> CacheKey:
    return "accuracy", model_card.id, dataset.id


def _make_latency_key(model_card: ModelCard) -> CacheKey:
    return "latency", model_card.id
