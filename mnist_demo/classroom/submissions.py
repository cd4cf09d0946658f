"""Submit drawings to the current class, and moderate them as the teacher."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.classroom.authentication import User
from mnist_demo.datasets.classroom import assign_partition, is_next_writer_test_writer
from mnist_demo.datasets.database_schema import insert_classroom
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.errors import UserError
from mnist_demo.models.registry import load_model

MAX_DRAWINGS_PER_WRITER = 300
MAX_FLAGGED_PER_WRITER = 20
# A visitor who discards cookies is a new writer each time, so only these limits bind them.
MAX_DRAWINGS_PER_CLASS = 30_000
MAX_FLAGGED_PER_CLASS = 500


class SubmissionResult(NamedTuple):
    """The outcome of `submit_drawing`."""

    drawing_id: int
    is_flagged: bool  # not recognized as a digit, so hidden until the teacher accepts it


def submit_drawing(user: User, image: ImageArray, label: int) -> SubmissionResult:
    """Add a drawing to the current class. It is committed to disk before this returns.

    Args:
        user: The drawing's writer.
        image: A preprocessed 28x28 uint8 image that is not blank.
        label: The digit that the writer intended, from 0 to 9.

    Raises:
        UserError: If the drawing is invalid or a duplicate, or exceeds a quota.
    """
    validate_drawing(image, label)
    # Always screen with the default model: another might accept non-digits for public display.
    is_flagged = load_model().predict_batch(image[None])[0].unsure
    image_bytes = image.tobytes()
    with get_drawing_database().begin_transaction() as (connection, version):
        class_number = version.number
        _check_quotas(connection, class_number, user.id, image_bytes, is_flagged)
        partition = _choose_partition(connection, class_number, user.id)
        cursor = connection.execute(
            "INSERT INTO drawings VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            [class_number, user.id, int(label), partition, is_flagged, image_bytes],
        )
        connection.execute("UPDATE classes SET added = added + 1 WHERE number = ?", [class_number])
    return SubmissionResult(cursor.lastrowid or 0, is_flagged)


def validate_drawing(image: ImageArray, label: int) -> None:
    """Raise `UserError` unless `image` is 28x28, uint8 and not blank, and `label` is a digit."""
    _validate_label(label)
    if image.shape != (IMAGE_SIZE, IMAGE_SIZE) or image.dtype != np.uint8 or not image.any():
        raise UserError("Draw a digit first.")


def relabel_drawing(user: User, drawing_id: int, label: int) -> None:
    """Change a drawing's label. Teacher only."""
    user.require_teacher("relabel a drawing")
    _validate_label(label)
    _execute_edit("UPDATE drawings SET label = ? WHERE id = ?", int(label), drawing_id)


def accept_drawing(user: User, drawing_id: int) -> None:
    """Clear a drawing's flag, which adds it to the class's dataset. Teacher only."""
    user.require_teacher("accept a drawing")
    _execute_edit("UPDATE drawings SET flagged = 0 WHERE id = ?", drawing_id)


def delete_drawing(user: User, drawing_id: int) -> None:
    """Delete one drawing. Teacher only."""
    user.require_teacher("remove a drawing")
    _execute_edit("DELETE FROM drawings WHERE id = ?", drawing_id)


def delete_writer_drawings(user: User, writer_id: str) -> None:
    """Delete all of one writer's drawings in the current class. Teacher only."""
    user.require_teacher("remove drawings")
    _execute_edit("DELETE FROM drawings WHERE writer = ?", writer_id)


def delete_flagged_drawings(user: User, last_drawing_id: int) -> None:
    """Delete the flagged drawings up to the last one that the teacher has seen. Teacher only."""
    user.require_teacher("remove drawings")
    _execute_edit("DELETE FROM drawings WHERE flagged AND id <= ?", last_drawing_id)


def start_new_class(user: User) -> None:
    """Start an empty class, and keep the current one's drawings. Teacher only."""
    user.require_teacher("start a new class")
    with get_drawing_database().begin_transaction() as (connection, version):
        any_row = connection.execute(
            "SELECT id FROM drawings WHERE class = ?1"
            " UNION ALL SELECT id FROM fooling_attempts WHERE class = ?1 LIMIT 1",
            [version.number],
        ).fetchone()
        if not any_row:
            raise UserError("This class has no drawings yet, so a new class is not needed.")
        insert_classroom(connection)


def set_aside_damaged_database(user: User) -> Path | None:
    """Rename a damaged database and return its new path, or None if it is intact. Teacher only."""
    user.require_teacher("start a new class")
    return get_drawing_database().set_aside()


def _execute_edit(statement: str, *parameters: int | str) -> None:
    """Execute `statement` with its WHERE clause restricted to the current class."""
    with get_drawing_database().begin_transaction() as (connection, version):
        cursor = connection.execute(f"{statement} AND class = ?", [*parameters, version.number])
        if not cursor.rowcount:
            raise UserError("That drawing is no longer in this class.")
        connection.execute(
            "UPDATE classes SET edits = edits + 1 WHERE number = ?", [version.number]
        )


def _validate_label(label: int) -> None:
    if label not in range(10):
        raise UserError(f"label must be a digit from 0 to 9; got {label}.")


def _check_quotas(
    connection: sqlite3.Connection,
    class_number: int,
    writer_id: str,
    image_bytes: bytes,
    is_flagged: bool,
) -> None:
    writer_drawing_count, flagged_count, duplicate_count, class_drawing_count = connection.execute(
        "SELECT COUNT(*), TOTAL(flagged), TOTAL(pixels = ?),"
        " (SELECT COUNT(*) FROM drawings WHERE class = ?)"
        " FROM drawings WHERE class = ? AND writer = ?",
        [image_bytes, class_number, class_number, writer_id],
    ).fetchone()
    if duplicate_count:
        raise UserError("You have already sent that drawing.")
    if writer_drawing_count >= MAX_DRAWINGS_PER_WRITER:
        raise UserError(
            f"You have sent {writer_drawing_count} drawings; "
            f"the limit is {MAX_DRAWINGS_PER_WRITER} per class."
        )
    if is_flagged and flagged_count >= MAX_FLAGGED_PER_WRITER:
        raise UserError(
            f"That was not recognized as a digit, and {flagged_count:.0f} of your drawings are "
            f"already waiting for the teacher; the limit is {MAX_FLAGGED_PER_WRITER}."
        )
    if class_drawing_count >= MAX_DRAWINGS_PER_CLASS:
        raise UserError(
            f"The class is full (the limit is {MAX_DRAWINGS_PER_CLASS:,} drawings): "
            "start a new one."
        )
    if is_flagged:
        (class_flagged_count,) = connection.execute(
            "SELECT COUNT(*) FROM drawings WHERE class = ? AND flagged", [class_number]
        ).fetchone()
        if class_flagged_count >= MAX_FLAGGED_PER_CLASS:
            raise UserError(
                f"That was not recognized as a digit, and {class_flagged_count} of the class's "
                f"drawings are waiting for the teacher; the limit is {MAX_FLAGGED_PER_CLASS}."
            )


def _choose_partition(connection: sqlite3.Connection, class_number: int, writer_id: str) -> str:
    is_test_writer = _get_or_assign_writer_role(connection, class_number, writer_id)
    (non_test_drawing_count,) = connection.execute(
        "SELECT COUNT(*) FROM drawings WHERE class = ? AND writer IN"
        " (SELECT writer FROM writers WHERE class = ? AND NOT is_tester)",
        [class_number, class_number],
    ).fetchone()
    return assign_partition(is_test_writer, non_test_drawing_count)


def _get_or_assign_writer_role(
    connection: sqlite3.Connection, class_number: int, writer_id: str
) -> bool:
    """Return whether the writer is a test writer, which is decided at their first submission."""
    row = connection.execute(
        "SELECT is_tester FROM writers WHERE class = ? AND writer = ?", [class_number, writer_id]
    ).fetchone()
    if row is not None:
        return bool(row[0])
    # A writer whose drawings were all deleted keeps their role, but is not counted here.
    writer_count, test_writer_count = connection.execute(
        "SELECT COUNT(*), TOTAL(is_tester) FROM writers WHERE class = ? AND EXISTS"
        " (SELECT 1 FROM drawings WHERE class = writers.class AND writer = writers.writer)",
        [class_number],
    ).fetchone()
    is_test_writer = is_next_writer_test_writer(writer_count, test_writer_count)
    connection.execute(
        "INSERT INTO writers VALUES (?, ?, ?)", [class_number, writer_id, is_test_writer]
    )
    return is_test_writer
