"""What a student contributes to a challenge's leaderboard: a nickname and one submitted model."""

import re
import sqlite3
import unicodedata
from typing import NamedTuple

from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.challenge_attempts import MAX_ATTEMPTS_PER_CHALLENGE, list_attempts
from mnist_demo.classroom.challenges import Challenge, check_is_open
from mnist_demo.classroom.run_permissions import get_owner_id
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.recipe import SETTINGS

MAX_NICKNAME_LENGTH = 20
_DEFAULT_TITLE_PATTERN = re.compile(r"student \d+|teacher", re.IGNORECASE)
_JOINERS = "\u200c\u200d"  # invisible, but part of Persian words and of emoji


class Participant(NamedTuple):
    """A row of the `participants` table."""

    owner_id: str
    number: int  # counts from 1 in each challenge
    nickname: str
    is_nickname_locked: bool  # the teacher has removed a nickname

    @property
    def title(self) -> str:
        """The name on the leaderboard. It is user input, so it must be escaped."""
        return self.nickname or (f"Student {self.number}" if self.owner_id else "Teacher")


def list_participants(challenge: Challenge) -> list[Participant]:
    with get_drawing_database().begin_read() as connection:
        return _select_participants(connection, challenge) if connection else []


def find_participant(user: User, challenge: Challenge) -> Participant | None:
    """Return `user` as a participant, or None if they have neither a nickname nor an entry."""
    owner_id = get_owner_id(user)
    return next((row for row in list_participants(challenge) if row.owner_id == owner_id), None)


def set_nickname(user: User, challenge: Challenge, text: str) -> None:
    """Set the nickname of `user` to `text` without invisible characters. "" removes it."""
    nickname = _normalize_nickname(text)
    if len(nickname) > MAX_NICKNAME_LENGTH:
        raise UserError(
            f"A nickname can have up to {MAX_NICKNAME_LENGTH} characters; got {len(nickname)}."
        )
    with get_drawing_database().begin_transaction() as (connection, _):
        check_is_open(connection, challenge)
        participant = _get_or_add_participant(connection, challenge, get_owner_id(user))
        if participant.number > MAX_ATTEMPTS_PER_CHALLENGE:  # a visitor can discard the cookie
            raise UserError(f"The challenge is full at {MAX_ATTEMPTS_PER_CHALLENGE} nicknames.")
        if nickname and participant.is_nickname_locked:
            raise UserError(f"The teacher removed your nickname, so you are {participant.title}.")
        other_titles = [
            other.title.casefold()
            for other in _select_participants(connection, challenge)
            if other != participant
        ]
        if nickname.casefold() in other_titles or _DEFAULT_TITLE_PATTERN.fullmatch(nickname):
            raise UserError(f"The nickname {nickname!r} is taken: choose another.")
        connection.execute(
            "UPDATE participants SET nickname = ? WHERE challenge = ? AND user = ?",
            [nickname, challenge.number, participant.owner_id],
        )


def remove_nickname(user: User, challenge: Challenge, owner_id: str) -> None:
    """Erase a participant's nickname and forbid a new one. The entry stays. Teacher only."""
    user.require_teacher("remove a nickname")
    with get_drawing_database().begin_transaction() as (connection, _):
        connection.execute(
            "UPDATE participants SET nickname = '', is_nickname_locked = 1"
            " WHERE challenge = ? AND user = ?",
            [challenge.number, owner_id],
        )


def submit_attempt(user: User, challenge: Challenge, attempt_id: str) -> None:
    """Make one of the attempts of `user` their entry, in place of any earlier one."""
    owner_id = get_owner_id(user)
    attempts = {attempt.id: attempt for attempt in list_attempts(challenge, owner_id)}
    if attempt_id not in attempts:
        raise UserError(f"You have no attempt with the ID {attempt_id[:40]!r}.")
    model_card = attempts[attempt_id].model_card
    with get_drawing_database().begin_transaction() as (connection, _):
        check_is_open(connection, challenge)
        _get_or_add_participant(connection, challenge, owner_id)
        connection.execute(
            "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                challenge.number,
                owner_id,
                model_card.id,
                _format_settings(model_card),
                model_card.parameter_count,
                model_card.validation_accuracy,
                model_card.test_accuracy,
            ],
        )


def _normalize_nickname(text: str) -> str:
    """Remove control characters, such as those that reverse the direction of the next text."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = "".join(char for char in text if char.isprintable() or char in _JOINERS)
    return text.strip(f" {_JOINERS}")


def _format_settings(model_card: ModelCard) -> str:
    """Return the settings that are not zero or empty, and the number of steps that were run."""
    if model_card.recipe is None:
        return "uploaded"
    settings = {name: getattr(model_card.recipe, name) for name in SETTINGS}
    settings |= {"epochs": 0 if settings["steps"] else settings["epochs"]}
    settings |= {"steps": model_card.step_count}
    return "; ".join(f"{name}={value}" for name, value in settings.items() if value)


def _select_participants(connection: sqlite3.Connection, challenge: Challenge) -> list[Participant]:
    rows = connection.execute(
        "SELECT user, number, nickname, is_nickname_locked FROM participants"
        " WHERE challenge = ? ORDER BY number",
        [challenge.number],
    )
    return [Participant(*row) for row in rows]


def _get_or_add_participant(
    connection: sqlite3.Connection, challenge: Challenge, owner_id: str
) -> Participant:
    participants = _select_participants(connection, challenge)
    for participant in participants:
        if participant.owner_id == owner_id:
            return participant
    participant = Participant(owner_id, len(participants) + 1, "", False)
    connection.execute(
        "INSERT INTO participants VALUES (?, ?, ?, ?, ?)", [challenge.number, *participant]
    )
    return participant
