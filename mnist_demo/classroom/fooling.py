"""The "fool it" round: digits that people can read and a model cannot.

Attempts have a table of their own, so that none can reach the class's dataset.
"""

from typing import NamedTuple

from mnist_demo.array_types import ImageArray
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.submissions import validate_drawing
from mnist_demo.datasets.drawing_database import check_stored_drawing, get_drawing_database
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model

MAX_ATTEMPTS_PER_WRITER = 100
MAX_ATTEMPTS_PER_CLASS = 5_000
MAX_PICK_COUNT = 12  # what the projector shows at a readable size

_IN_CURRENT_CLASS = "class = (SELECT MAX(number) FROM classes)"


class FoolingAttempt(NamedTuple):
    """A row of the `fooling_attempts` table: a drawing, and the prediction that it received."""

    id: int
    writer_id: str
    label: int
    model_title: str
    predicted_label: str
    probability: float
    is_picked: bool  # by the teacher, for the projector
    pixels: bytes

    @property
    def is_successful(self) -> bool:
        return self.predicted_label != str(self.label)


def submit_fooling_attempt(
    user: User, image: ImageArray, label: int, model: Model
) -> FoolingAttempt:
    """Classify a drawing with `model`, and store both in the current class.

    Args:
        user: The drawing's writer.
        image: A preprocessed 28x28 uint8 image that is not blank.
        label: The digit that the writer intended, from 0 to 9.
        model: The model to fool.

    Raises:
        UserError: If the drawing is invalid or a duplicate, or exceeds a quota.
    """
    validate_drawing(image, label)
    probabilities = model.probabilities(image[None])[0]
    prediction = model.classes[probabilities.argmax()], float(probabilities.max())
    row = (user.id, int(label), model.model_card.title, *prediction, False, image.tobytes())
    with get_drawing_database().begin_transaction() as (connection, version):
        writer_count, duplicate_count, class_count = connection.execute(
            "SELECT COUNT(*), TOTAL(pixels = ?2),"
            " (SELECT COUNT(*) FROM fooling_attempts WHERE class = ?1)"
            " FROM fooling_attempts WHERE class = ?1 AND writer = ?3",
            [version.number, image.tobytes(), user.id],
        ).fetchone()
        if duplicate_count:
            raise UserError("You have already sent that drawing.")
        if writer_count >= MAX_ATTEMPTS_PER_WRITER:
            raise UserError(
                f"You have made {writer_count} attempts; "
                f"the limit is {MAX_ATTEMPTS_PER_WRITER} per class."
            )
        if class_count >= MAX_ATTEMPTS_PER_CLASS:
            raise UserError(
                f"The class has made {class_count:,} attempts; "
                f"the limit is {MAX_ATTEMPTS_PER_CLASS:,}."
            )
        cursor = connection.execute(
            "INSERT INTO fooling_attempts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            [version.number, *row],
        )
    return FoolingAttempt(cursor.lastrowid or 0, *row)


def list_fooling_attempts(writer_id: str | None = None) -> list[FoolingAttempt]:
    """Return the current class's attempts, or only those of `writer_id`, oldest first."""
    with get_drawing_database().begin_read() as connection:
        if not connection:
            return []
        rows = connection.execute(
            "SELECT id, writer, label, model, predicted_label, probability, is_picked, pixels"
            f" FROM fooling_attempts WHERE {_IN_CURRENT_CLASS}"
            f"{' AND writer = :writer' if writer_id else ''} ORDER BY id",
            {"writer": writer_id},
        )
        attempts = [FoolingAttempt(*row) for row in rows]
    for attempt in attempts:
        check_stored_drawing(attempt.id, attempt.label, attempt.pixels)
    return attempts


def set_attempt_picked(user: User, attempt_id: int, is_picked: bool) -> None:
    """Put an attempt on the projector, or take it off. Teacher only."""
    user.require_teacher("pick a drawing")
    with get_drawing_database().begin_transaction() as (connection, _):
        (other_pick_count,) = connection.execute(
            "SELECT COUNT(*) FROM fooling_attempts"
            f" WHERE {_IN_CURRENT_CLASS} AND is_picked AND id != ?",
            [attempt_id],
        ).fetchone()
        if is_picked and other_pick_count >= MAX_PICK_COUNT:
            raise UserError(f"The projector holds {MAX_PICK_COUNT} picks: unpick one first.")
        connection.execute(
            f"UPDATE fooling_attempts SET is_picked = ? WHERE {_IN_CURRENT_CLASS} AND id = ?",
            [is_picked, attempt_id],
        )


def delete_fooling_attempt(user: User, attempt_id: int) -> None:
    """Delete an attempt, if it still exists. Teacher only."""
    user.require_teacher("remove a drawing")
    with get_drawing_database().begin_transaction() as (connection, _):
        connection.execute(
            f"DELETE FROM fooling_attempts WHERE {_IN_CURRENT_CLASS} AND id = ?", [attempt_id]
        )
