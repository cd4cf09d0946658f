"""A challenge's leaderboard and CSV file, and closing it, which reveals the test accuracies."""

from typing import NamedTuple

from msgspec.structs import replace

from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.challenge_attempts import list_active_attempt_runs, list_attempts
from mnist_demo.classroom.challenge_participants import Participant
from mnist_demo.classroom.challenges import Challenge, delete_attempts
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.models import registry
from mnist_demo.models.model_card import write_model_card
from mnist_demo.runs import management
from mnist_demo.runs.queue import list_reserved_model_names, lock_queue
from mnist_demo.utils.csv_export import escape_as_text, format_csv
from mnist_demo.utils.storage import create_staging_directory, make_unique_name

_CSV_HEADER = (
    "nickname", "settings", "parameters", "validation_accuracy", "test_accuracy",
    "validation_rank", "test_rank", "model",
)  # fmt: skip


class Entry(NamedTuple):
    """A participant's submitted model and its scores."""

    participant: Participant
    model_id: str
    settings: str
    parameter_count: int
    validation_accuracy: float
    validation_rank: int
    test_accuracy: float | None  # None while it is hidden
    test_rank: int | None

    @property
    def is_uploaded(self) -> bool:
        return self.settings == "uploaded"


def list_entries(challenge: Challenge) -> list[Entry]:
    """Return the leaderboard, best first.

    While `challenge` is open, entries are in validation order and have no test accuracy. That holds
    for the teacher too, whose screen is projected.
    """
    return _read_entries(challenge, include_test=not challenge.is_open)


def export_results_csv(user: User, challenge: Challenge) -> str:
    """Return one row for each entry, with both accuracies. Teacher only."""
    user.require_teacher("download a challenge's results")
    model_names = {model_card.id: model_card.name for model_card in registry.list_model_cards()[0]}
    rows = (
        [
            escape_as_text(entry.participant.title),
            entry.settings,
            entry.parameter_count,
            round(entry.validation_accuracy, 5),
            round(entry.test_accuracy or 0, 5),
            entry.validation_rank,
            entry.test_rank,
            escape_as_text(model_names.get(entry.model_id, "")),
        ]
        for entry in _read_entries(challenge, include_test=True)
    )
    return format_csv(_CSV_HEADER, rows)


def close_challenge(user: User, challenge: Challenge) -> None:
    """Accept no more attempts or entries, and register the submitted models. Teacher only."""
    user.require_teacher("close a challenge")
    with lock_queue():  # serializes this with new attempts, and with a repeated request
        with get_drawing_database().begin_transaction() as (connection, _):
            connection.execute("UPDATE challenges SET is_open = 0 WHERE id = ?", [challenge.id])
        _stop_attempt_runs(challenge)
        for entry in _read_entries(challenge, include_test=True):
            _register_submitted_model(challenge, entry)


def delete_challenge(user: User, challenge: Challenge) -> None:
    """Delete a challenge with its nicknames, entries and models. Teacher only."""
    user.require_teacher("delete a challenge")
    with lock_queue():
        model_ids = {entry.model_id for entry in list_entries(challenge)}
        model_cards, _errors = registry.list_model_cards()
        management.delete_models([card.name for card in model_cards if card.id in model_ids])
        with get_drawing_database().begin_transaction() as (connection, _):
            connection.execute("DELETE FROM entries WHERE challenge = ?", [challenge.number])
            connection.execute("DELETE FROM participants WHERE challenge = ?", [challenge.number])
            connection.execute("DELETE FROM challenges WHERE number = ?", [challenge.number])
        _stop_attempt_runs(challenge)
        delete_attempts(challenge.id)


def _stop_attempt_runs(challenge: Challenge) -> None:
    for run in list_active_attempt_runs(challenge):
        run.set_flag("stop")


def _register_submitted_model(challenge: Challenge, entry: Entry) -> None:
    """Copy the model as the teacher's, so that no limit on students' models applies to it."""
    if any(model_card.id == entry.model_id for model_card in registry.list_model_cards()[0]):
        return
    for directory, model_card in list_attempts(challenge, entry.participant.owner_id):
        if model_card.id == entry.model_id:
            stem = f"rank{entry.test_rank}-challenge{challenge.number}"
            with create_staging_directory(registry.get_models_directory()) as staging_directory:
                copy_directory = directory.copy(staging_directory / "model")
                color_index = registry.choose_color_index()
                write_model_card(
                    replace(model_card, owner_id="", color_index=color_index), copy_directory
                )
                name = make_unique_name(stem, list_reserved_model_names())
                registry.register_model(copy_directory, name)


def _read_entries(challenge: Challenge, include_test: bool) -> list[Entry]:
    with get_drawing_database().begin_read() as connection:
        if not connection:
            return []
        rows = connection.execute(
            "SELECT user, number, nickname, is_nickname_locked,"
            " model_id, settings, parameters, validation_accuracy,"
            " RANK() OVER (ORDER BY validation_accuracy DESC, parameters), test_accuracy,"
            " RANK() OVER (ORDER BY test_accuracy DESC, parameters)"
            " FROM entries JOIN participants USING (challenge, user)"
            " WHERE challenge = ? ORDER BY number",
            [challenge.number],
        ).fetchall()
    entries = [Entry(Participant(*row[:4]), *row[4:]) for row in rows]
    if not include_test:
        entries = [entry._replace(test_accuracy=None, test_rank=None) for entry in entries]
    return sorted(entries, key=lambda entry: entry.test_rank or entry.validation_rank)
