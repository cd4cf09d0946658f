"""Evaluate models on a class's drawings. Each prediction is computed once and cached."""

import logging
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from mnist_demo.analysis.predictions import predict_split
from mnist_demo.datasets.classroom import parse_classroom_id, select_holdout_set
from mnist_demo.datasets.dataset import DIGIT_CLASSES
from mnist_demo.datasets.drawing_database import ClassroomSnapshot, Drawing, stack_images
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, list_model_cards, load_model
from mnist_demo.utils.cache import shared_cache

logger = logging.getLogger(__name__)

MAX_RECENT_MODELS = 3  # evaluated in addition to the bundled models; Compare accepts any model


class ModelScore(NamedTuple):
    """A model's result on class drawings, with its MNIST test accuracy for reference."""

    model_card: ModelCard
    correct_count: int
    total_count: int
    mnist_accuracy: float
    is_data_mismatch: bool  # most of the class's drawings are unlike the model's training data


def is_digit_model(model_card: ModelCard) -> bool:
    """Return whether the model uses digit framing and has all ten digit classes."""
    return model_card.framing == "digit" and set(DIGIT_CLASSES) <= set(model_card.classes)


def get_training_class_ids(model_card: ModelCard) -> set[str]:
    """Return the ids of the classrooms whose drawings the model or an ancestor was trained on."""
    return {class_id for usage in model_card.datasets if (class_id := parse_classroom_id(usage.id))}


def is_trained_on_class(model_card: ModelCard, snapshot: ClassroomSnapshot) -> bool:
    """Return whether the model or an ancestor was trained on drawings of the snapshot's class."""
    return snapshot.version.id in get_training_class_ids(model_card)


def evaluate_models_on_class(
    selected_card: ModelCard, snapshot: ClassroomSnapshot
) -> list[ModelScore]:
    """Evaluate the bundled digit models, the most recent saved ones and the selected one."""
    scores = []
    for model_card in _select_scoreboard_models(selected_card):
        try:
            scores.append(evaluate_on_class(model_card, snapshot))
        except UserError as error:  # one corrupt model must not hide the other scores
            _log_skipped_model(model_card.name, str(error))
    return scores


@shared_cache(64, key=lambda model_card, snapshot: (model_card.id, model_card.name, snapshot))
def evaluate_on_class(model_card: ModelCard, snapshot: ClassroomSnapshot) -> ModelScore:
    """Evaluate on all accepted drawings, or on the holdout set if trained on this class."""
    if is_trained_on_class(model_card, snapshot):
        return evaluate_on_drawings(model_card, snapshot, select_holdout_set(snapshot).drawings)
    return evaluate_on_drawings(model_card, snapshot, snapshot.accepted_drawings)


def evaluate_on_drawings(
    model_card: ModelCard, snapshot: ClassroomSnapshot, drawings: Sequence[Drawing]
) -> ModelScore:
    """Count the model's correct predictions for `drawings`, which belong to `snapshot`."""
    predicted_classes = predict_drawings(model_card, snapshot, drawings)
    correct_count = sum(
        predicted_class == DIGIT_CLASSES[drawing.label]
        for predicted_class, drawing in zip(predicted_classes, drawings, strict=True)
    )
    mnist_accuracy = _compute_mnist_accuracy(model_card.name, model_card.id)
    is_data_mismatch = _detect_data_mismatch(load_model(model_card.name), snapshot)
    return ModelScore(model_card, correct_count, len(drawings), mnist_accuracy, is_data_mismatch)


def predict_drawings(
    model_card: ModelCard, snapshot: ClassroomSnapshot, drawings: Sequence[Drawing]
) -> list[str]:
    """Return each drawing's predicted class name, running the model only on uncached drawings."""
    lock, prediction_cache = _get_prediction_cache(model_card.id, snapshot.version.id)
    with lock:  # concurrent viewers wait for the first, and then find their drawings cached
        if uncached := [drawing for drawing in drawings if drawing.id not in prediction_cache]:
            logits = load_model(model_card.name).compute_logits(stack_images(uncached))
            for drawing, label in zip(uncached, logits.argmax(axis=1), strict=True):
                prediction_cache[drawing.id] = model_card.classes[label]
    return [prediction_cache[drawing.id] for drawing in drawings]


def _select_scoreboard_models(selected_card: ModelCard) -> list[ModelCard]:
    model_cards, _ = list_model_cards()
    digit_cards = [model_card for model_card in model_cards if is_digit_model(model_card)]
    saved_cards = [card for card in digit_cards if card.name not in BUNDLED_MODEL_NAMES]
    # The teacher's models have no owner_id, and take precedence over students' models.
    saved_cards.sort(key=lambda card: (not card.owner_id, card.created_at))
    recent_cards = saved_cards[-MAX_RECENT_MODELS:]
    return [
        card
        for card in digit_cards
        if card.name in BUNDLED_MODEL_NAMES or card in recent_cards or card == selected_card
    ]


@shared_cache(max_size=48)
def _get_prediction_cache(model_id: str, class_id: str) -> tuple[threading.Lock, dict[int, str]]:
    """Return the map from drawing id to predicted class name that all users share, and its lock."""
    return threading.Lock(), {}


def _get_mismatch_cache_key(model: Model, snapshot: ClassroomSnapshot) -> tuple[object, ...]:
    # All models of real digits share one detector, and one drawing seldom changes the majority.
    detector_id = "digits" if model.has_digit_data else model.model_card.id
    size_class = len(snapshot.accepted_drawings).bit_length()
    return detector_id, snapshot.version.id, snapshot.version.edit_count, size_class


@shared_cache(max_size=64, key=_get_mismatch_cache_key)
def _detect_data_mismatch(model: Model, snapshot: ClassroomSnapshot) -> bool:
    drawings = snapshot.accepted_drawings
    return bool(drawings and model.describe_data_mismatch(stack_images(drawings)))


@shared_cache(max_size=256)  # `model_id` is in the key because a name can be reused
def _compute_mnist_accuracy(model_name: str, model_id: str) -> float:
    return float(predict_split(load_model(model_name), load_dataset("mnist")).is_correct.mean())


@lru_cache(maxsize=256)  # the scoreboard refreshes periodically, so log each failure only once
def _log_skipped_model(model_name: str, error_message: str) -> None:
    logger.warning("Omitting the model %r from the scoreboard: %s", model_name, error_message)
