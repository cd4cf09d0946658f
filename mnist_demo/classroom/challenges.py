"""A challenge's rules: train the most accurate model within a parameter and time budget."""

import sqlite3
from typing import NamedTuple

from mnist_demo.classroom.authentication import User
from mnist_demo.datasets.classroom import CLASSROOM_DATASET_NAME
from mnist_demo.datasets.dataset import SPLIT_NAMES, Dataset
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.registry import list_dataset_names, load_dataset, save_dataset
from mnist_demo.errors import UserError
from mnist_demo.models.recipe import Recipe
from mnist_demo.runs.attempt_storage import get_challenges_directory
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.utils import storage

RULE_RANGES = {"max_parameters": (100, 500_000), "max_seconds": (5, 120), "max_attempts": (1, 20)}

_COLUMNS = (
    "number, id, dataset, dataset_id, max_parameters, max_seconds, max_attempts, allows_uploads,"
    " is_open"
)


class Challenge(NamedTuple):
    """A row of the `challenges` table. At most one challenge is open, and it is the latest."""

    number: int
    id: str
    dataset_name: str
    dataset_id: str
    max_parameters: int
    max_seconds: int  # for one run
    max_attempts: int  # for each student
    allows_uploads: bool
    is_open: bool

    def get_dataset_title(self) -> str:
        """Return the dataset's title, or its name if it has been deleted."""
        try:
            return load_dataset(self.dataset_name).title
        except UserError:
            return self.dataset_name


def list_challenges() -> list[Challenge]:
    """Return all challenges, oldest first."""
    with get_drawing_database().begin_read() as connection:
        return _select_challenges(connection) if connection else []


def find_latest_challenge() -> Challenge | None:
    """Return the latest challenge, or None if there is none or the database is unusable."""
    try:
        return next(reversed(list_challenges()), None)
    except UserError:  # the Classroom page reports the error, and the other pages must still work
        return None


def find_open_challenge() -> Challenge | None:
    challenge = find_latest_challenge()
    return challenge if challenge and challenge.is_open else None


def open_challenge(
    user: User,
    dataset_name: str,
    max_parameters: int,
    max_seconds: int,
    max_attempts: int,
    allows_uploads: bool = False,
) -> Challenge:
    """Open a challenge, and delete the unsubmitted attempts at earlier ones. Teacher only.

    Args:
        user: The user who opens it.
        dataset_name: The dataset that every attempt is trained and scored on.
        max_parameters: The limit on a model's parameter count.
        max_seconds: The limit on the duration of a run.
        max_attempts: The limit on each student's runs and uploads together.
        allows_uploads: Whether an attempt can be a model that was trained elsewhere.

    Example:
        challenge = open_challenge(teacher, "mnist", 20_000, max_seconds=15, max_attempts=5)
    """
    user.require_teacher("open a challenge")
    limits = (max_parameters, max_seconds, max_attempts)
    for (name, (minimum, maximum)), value in zip(RULE_RANGES.items(), limits, strict=True):
        if not minimum <= value <= maximum:
            raise UserError(f"{name} must be between {minimum:,} and {maximum:,}; got {value:,}.")
    plan_run(RunConfig("", Recipe(), (dataset_name,)))  # rejects a dataset with an empty split
    _check_none_open(list_challenges())
    dataset = _freeze_dataset(load_dataset(dataset_name))
    with get_drawing_database().begin_transaction() as (connection, _):
        _check_none_open(_select_challenges(connection))  # again, now that the database is locked
        connection.execute(
            f"INSERT INTO challenges ({_COLUMNS}) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1)",
            [storage.generate_id(), dataset.name, dataset.id, *limits, allows_uploads],
        )
        challenge = _select_challenges(connection)[-1]
    # By directory: a run that was saving when its challenge was deleted leaves one with no row.
    for challenge_id in storage.list_subdirectories(get_challenges_directory()):
        if challenge_id != challenge.id:
            delete_attempts(challenge_id)
    return challenge


def check_is_open(connection: sqlite3.Connection, challenge: Challenge) -> None:
    """Raise `UserError` unless `challenge` is still open in the transaction of `connection`."""
    if challenge._replace(is_open=True) not in _select_challenges(connection):
        raise UserError(f"Challenge {challenge.number} is closed.")


def delete_attempts(challenge_id: str) -> None:
    """Delete the models of all attempts. Copies in the model registry are not affected."""
    if directory := storage.list_subdirectories(get_challenges_directory()).get(challenge_id):
        storage.remove_directory(directory)


def _select_challenges(connection: sqlite3.Connection) -> list[Challenge]:
    rows = connection.execute(f"SELECT {_COLUMNS} FROM challenges ORDER BY number")
    return [Challenge._make([*row[:-2], bool(row[-2]), bool(row[-1])]) for row in rows]


def _check_none_open(challenges: list[Challenge]) -> None:
    if challenges and challenges[-1].is_open:
        raise UserError(f"Challenge {challenges[-1].number} is still open: close it first.")


def _freeze_dataset(dataset: Dataset) -> Dataset:
    """Copy the current class's dataset, which grows, so that all attempts get the same splits."""
    if dataset.name != CLASSROOM_DATASET_NAME:
        return dataset
    name = storage.make_valid_name("challenge-drawings", list_dataset_names())
    splits = {split_name: dataset.get_split(split_name) for split_name in SPLIT_NAMES}
    return save_dataset(name, dataset.classes, splits, dataset.framing, dataset.credit)
