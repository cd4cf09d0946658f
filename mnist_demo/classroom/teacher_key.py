"""The teacher key: set by the host, or else generated once and stored in the data directory."""

import logging
import os
import re
import secrets
import threading
from contextlib import suppress
from pathlib import Path

from cachetools import cached

from mnist_demo.classroom.deployment import TEACHER_KEY_ENV_VAR
from mnist_demo.errors import UserError
from mnist_demo.utils.storage import get_data_directory, write_atomically

logger = logging.getLogger(__name__)

MIN_KEY_LENGTH, MAX_KEY_LENGTH = 12, 200

_GENERATED_KEY_BYTES = 12
_STORED_KEY_PATTERN = re.compile(r"[\w-]{16,200}", re.ASCII)


def get_teacher_key() -> str:
    """Return the key that makes a browser the teacher's. It is the same after a restart."""
    return get_configured_key() or _load_or_create_key(get_key_path())


def is_teacher_key(text: str) -> bool:
    """Compare `text` with the teacher key in constant time."""
    expected = get_teacher_key().encode(errors="backslashreplace")
    return secrets.compare_digest(text.encode(errors="backslashreplace"), expected)


def get_configured_key() -> str | None:
    """Return the key in the environment, if it is set. Raise `UserError` for an invalid length."""
    key = os.environ.get(TEACHER_KEY_ENV_VAR, "").strip()
    if key and not MIN_KEY_LENGTH <= len(key) <= MAX_KEY_LENGTH:
        raise UserError(
            f"{TEACHER_KEY_ENV_VAR} must have between {MIN_KEY_LENGTH} and {MAX_KEY_LENGTH} "
            f"characters; got {len(key)}."
        )
    return key or None


def renew_teacher_key() -> None:
    """Replace the stored key, which invalidates the teacher's links and cookies."""
    if get_configured_key():
        raise UserError(f"{TEACHER_KEY_ENV_VAR} sets the key: change that variable to renew it.")
    _write_key(get_key_path(), secrets.token_urlsafe(_GENERATED_KEY_BYTES))
    _load_or_create_key.cache_clear()


def get_key_path() -> Path:
    return get_data_directory() / "private" / "teacher-key"


@cached(cache={}, condition=threading.Condition())  # concurrent first calls must get the same key
def _load_or_create_key(path: Path) -> str:
    with suppress(OSError, UnicodeDecodeError):
        if _STORED_KEY_PATTERN.fullmatch(key := path.read_text("ascii").strip()):
            with suppress(OSError):  # a copy restored from a backup may have wider permissions
                path.chmod(0o600)
            return key
    key = secrets.token_urlsafe(_GENERATED_KEY_BYTES)
    try:
        _write_key(path, key)
    except OSError as error:  # a read-only data directory must not prevent a lesson
        logger.warning("The teacher key lasts until a restart; it cannot be stored: %s", error)
    return key


def _write_key(path: Path, key: str) -> None:
    # Windows ignores a file's mode, but Python gives a directory of mode 700 an owner-only ACL.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, f"{key}\n".encode(), mode=0o600)
