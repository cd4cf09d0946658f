"""The two kinds of round: where their drawings go, and what the writer is told about them."""

from collections.abc import Sequence
from typing import NamedTuple

from mnist_demo.array_types import ImageArray
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.evaluation import predict_drawings
from mnist_demo.classroom.fooling import (
    FoolingAttempt,
    list_fooling_attempts,
    submit_fooling_attempt,
)
from mnist_demo.classroom.rounds import ROUND_LENGTH
from mnist_demo.classroom.submissions import submit_drawing
from mnist_demo.datasets.drawing_database import ClassroomSnapshot, Drawing, StoredImage
from mnist_demo.models.model import Model
from mnist_demo.ui.components.text import format_model_name, format_probability


class Feedback(NamedTuple):
    message: str
    css_class: str = ""  # "correct" or "incorrect", from the writer's point of view


class RoundResult(NamedTuple):
    headline: str
    description: str
    misclassified: Sequence[tuple[StoredImage, str]]  # each drawing with its predicted label


class DatasetRound:
    """Ordinary digits, which go on the wall and into the class's dataset."""

    name = "dataset"
    prompt = "Draw"
    hint = "Your drawing is kept, without your name."

    def __init__(self, user: User, model: Model) -> None:
        self._user, self.model = user, model
        self._model_name = format_model_name(model.model_card.title)

    def list_drawings(self, snapshot: ClassroomSnapshot) -> list[Drawing]:
        return snapshot.get_writer_drawings(self._user.id)

    def submit(self, image: ImageArray, digit: int) -> Feedback:
        if submit_drawing(self._user, image, digit).is_flagged:
            return Feedback("Sent. It does not look like a digit, so the teacher sees it first.")
        predicted_label = self.model.classes[self.model.compute_logits(image[None]).argmax()]
        if predicted_label == str(digit):
            return Feedback(f"Sent. {self._model_name} read your {digit} correctly.", "correct")
        message = f"Sent. {self._model_name} read your {digit} as {predicted_label}."
        return Feedback(message, "incorrect")

    def get_result(self, snapshot: ClassroomSnapshot) -> RoundResult:
        drawings = self.list_drawings(snapshot)[-ROUND_LENGTH:]
        predicted_labels = predict_drawings(self.model.model_card, snapshot, drawings)
        misclassified = [
            (drawing, "?" if drawing.is_flagged else predicted_label)
            for drawing, predicted_label in zip(drawings, predicted_labels, strict=True)
            if drawing.is_flagged or predicted_label != str(drawing.label)
        ]
        return RoundResult(
            f"It read {ROUND_LENGTH - len(misclassified)} of your {ROUND_LENGTH}",
            f"{self._model_name} missed {_format_demonstrative(misclassified)}.",
            misclassified,
        )


class FoolingRound:
    """Digits that are meant to be misread. They stay out of the class's dataset."""

    name = "fooling"
    prompt = "Fool it with"
    hint = "Draw it so that people can read it and the model cannot."

    def __init__(self, user: User, model: Model) -> None:
        self._user, self.model = user, model

    def list_drawings(self, snapshot: ClassroomSnapshot) -> list[FoolingAttempt]:
        return list_fooling_attempts(self._user.id)

    def submit(self, image: ImageArray, digit: int) -> Feedback:
        attempt = submit_fooling_attempt(self._user, image, digit, self.model)
        if attempt.is_successful:
            return Feedback(f"Fooled! {describe_attempt(attempt, 'your')}", "correct")
        return Feedback(f"Not fooled. {describe_attempt(attempt, 'your')}", "incorrect")

    def get_result(self, snapshot: ClassroomSnapshot) -> RoundResult:
        attempts = self.list_drawings(snapshot)[-ROUND_LENGTH:]
        misclassified = [
            (attempt, attempt.predicted_label) for attempt in attempts if attempt.is_successful
        ]
        return RoundResult(
            f"You fooled it {len(misclassified)} of {ROUND_LENGTH} times",
            "The teacher picks those that people can still read."
            if misclassified
            else "Try a slant, a gap, or one stroke too many.",
            misclassified,
        )


type RoundKind = DatasetRound | FoolingRound


def describe_attempt(attempt: FoolingAttempt, determiner: str) -> str:
    """Return a sentence on the prediction. `determiner` precedes the digit: "your" or "this"."""
    return (
        f"{format_model_name(attempt.model_title)} read {determiner} {attempt.label} as "
        f"{attempt.predicted_label} ({format_probability(attempt.probability)})."
    )


def _format_demonstrative(drawings: Sequence[object]) -> str:
    return {0: "none", 1: "this one"}.get(len(drawings), f"these {len(drawings)}")
