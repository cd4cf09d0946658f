"""The data directory: its location, entry names, atomic writes and versioned JSON records."""

import itertools
import json
import os
import re
import shutil
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from mnist_demo.errors import UserError

FORMAT_VERSION = 1  # stored in every record; docs/formats.md describes the formats
MAX_NAME_LENGTH = 40

_FLUSH_MODE = "ab" if os.name == "nt" else "rb"  # Windows flushes only a file open for writing
_MAX_STAGING_AGE_SECONDS = 24 * 3600
_NAME_PATTERN = re.compile(r"[^\W_]([\w .-]*[\w-])?")
_WINDOWS_DEVICE_PATTERN = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def get_data_directory() -> Path:
    """Return the directory that holds all user data. It may not exist yet."""
    if configured_path := os.environ.get("MNIST_DEMO_HOME"):
        return Path(configured_path).expanduser()
    return platformdirs.user_data_path("mnist-demo", appauthor=False)


def generate_id() -> str:
    """Return a random ID of 16 hexadecimal digits."""
    return uuid.uuid4().hex[:16]


def list_subdirectories(parent: Path) -> dict[str, Path]:
    """Return the subdirectories of `parent` by name, excluding hidden (staging) directories."""
    if not parent.is_dir():
        return {}
    with os.scandir(parent) as entries:
        names = [entry.name for entry in entries if entry.is_dir() and entry.name[0] != "."]
    return {name: parent / name for name in sorted(names)}


def validate_new_name(name: str, existing_names: Iterable[str]) -> None:
    """Raise UserError if `name` is in `existing_names` or is not a portable directory name."""
    if not _is_valid_name(name):
        raise UserError(
            f"{name[:60]!r} is not a valid name: use up to {MAX_NAME_LENGTH} letters, digits, "
            "spaces, dots, dashes and underscores, starting with a letter or digit."
        )
    if _normalize_name(name) in map(_normalize_name, existing_names):
        raise UserError(f"The name {name!r} is already in use: choose another.")


def make_unique_name(stem: str, existing_names: Iterable[str]) -> str:
    """Return the first of `stem`, `stem-2`, `stem-3`... that is not in `existing_names`."""
    normalized_names = set(map(_normalize_name, existing_names))
    if _normalize_name(stem) not in normalized_names:
        return stem
    candidates = (f"{stem[: MAX_NAME_LENGTH - 5]}-{suffix}" for suffix in itertools.count(2))
    return next(name for name in candidates if _normalize_name(name) not in normalized_names)


def make_valid_name(
    suggestion: str,
    existing_names: Iterable[str],
    *,
    is_reserved: Callable[[str], bool] = lambda name: False,
) -> str:
    """Convert any text to a similar name that `validate_new_name` accepts.

    Args:
        suggestion: The text, such as the stem of a file name. A valid, unused one is unchanged.
        existing_names: The names in use.
        is_reserved: Returns whether the caller rejects a name. Such a name gets the prefix "my-".

    Example:
        make_valid_name("digits (1)", ["digits-1"])  # "digits-1-2"
    """
    stem = suggestion
    if not _is_valid_name(stem):
        characters = (char if _is_name_character(char) else "/" for char in suggestion)
        stem = re.sub(r" */[/ ]*", "-", "".join(characters))
        stem = re.sub(r"^[\W_]+", "", stem)[:MAX_NAME_LENGTH]
        stem = re.sub(r"[ .-]\W*$", "", stem) or "untitled"
    existing_names = list(existing_names)
    name = make_unique_name(stem, existing_names)
    if is_reserved(name) or not _is_valid_name(name):  # Windows reserves names such as "con"
        return make_valid_name(f"my-{stem}", existing_names, is_reserved=is_reserved)
    return name


def _is_valid_name(name: str) -> bool:
    # The pattern's \w does not match combining marks (Unicode category M), which are allowed.
    base_characters = "".join(char for char in name if unicodedata.category(char)[0] != "M")
    return (
        len(name) <= MAX_NAME_LENGTH
        and bool(_NAME_PATTERN.fullmatch(base_characters))
        and not _WINDOWS_DEVICE_PATTERN.fullmatch(name)
    )


def _is_name_character(char: str) -> bool:
    return char.isalnum() or char in " ._-" or unicodedata.category(char)[0] == "M"


def _normalize_name(name: str) -> str:
    """Normalize case and Unicode composition, which Windows or macOS file systems ignore."""
    return unicodedata.normalize("NFC", name).casefold()


def write_atomically(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    """Write `content` to `path` so that neither a reader nor a power loss leaves it partial.

    Args:
        path: The file to create or replace.
        content: Its new content.
        mode: Its POSIX permissions, before the umask is applied.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{generate_id()}")
    try:
        temporary_path.touch(mode)
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
        _flush_directory(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def publish_directory(source: Path, destination: Path) -> Path:
    """Flush everything in `source` to the disk, then rename it to `destination` and return that.

    Without the flush, a power loss can leave the new name on a directory of empty files.

    Args:
        source: A directory whose files are closed, usually from `create_staging_directory`.
        destination: Its new path, on the same file system.
    """
    for directory, _, file_names in source.walk():
        for file_name in file_names:
            with (directory / file_name).open(_FLUSH_MODE) as file:
                os.fsync(file.fileno())
        _flush_directory(directory)
    source.rename(destination)
    _flush_directory(destination.parent)
    return destination


def _flush_directory(directory: Path) -> None:
    """Flush the entries of `directory`. Windows and some network file systems do not allow it."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a hidden directory in `parent`, which is removed on exit unless it has been renamed.

    Example:
        with create_staging_directory(parent) as staging_directory:
            (staging_directory / "model.tflite").write_bytes(content)
            publish_directory(staging_directory, parent / "my-model")
    """
    staging_directory = parent / f".{generate_id()}"
    staging_directory.mkdir(parents=True)
    _remove_stale_staging_directories(parent)
    try:
        yield staging_directory
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _remove_stale_staging_directories(parent: Path) -> None:
    """Remove the staging directories of processes that were killed."""
    for directory in parent.glob("." + "[0-9a-f]" * 16):
        with suppress(OSError):  # another process may rename or remove it concurrently
            if time.time() - directory.stat().st_mtime > _MAX_STAGING_AGE_SECONDS:
                shutil.rmtree(directory)


def remove_directory(directory: Path) -> None:
    """Remove `directory`, renaming it first so that a reader never sees it partially removed."""
    with create_staging_directory(directory.parent) as staging_directory:
        directory.rename(staging_directory / directory.name)


def write_record(path: Path, record: msgspec.Struct, *, exclude: Iterable[str] = ()) -> None:
    """Write `record` atomically as a JSON object, preceded by the format version.

    Args:
        path: The file to create or replace.
        record: The record. Its fields are written in order, under their encoded names. A key that
            has the value in its type's `OMITTED_DEFAULTS` is omitted at any depth, so that
            a record that uses no newer feature stays readable by earlier releases.
        exclude: The top-level keys to omit.
    """
    fields = msgspec.to_builtins(record, enc_hook=_encode_numpy_scalar)
    fields = _omit_defaults(fields, getattr(record, "OMITTED_DEFAULTS", {}))
    for key in exclude:
        del fields[key]
    # The format is that of the json module, which preserves NaN and escapes non-ASCII text.
    write_atomically(path, json.dumps({"format": FORMAT_VERSION, **fields}, indent=1).encode())


def _omit_defaults(fields: dict[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _omit_defaults(value, defaults) if isinstance(value, dict) else value
        for key, value in fields.items()
        if (key, value) not in defaults.items()
    }


def _encode_numpy_scalar(value: Any) -> Any:
    """Convert a NumPy scalar, which msgspec does not support, to the equivalent built-in type."""
    if not hasattr(value, "item"):
        raise TypeError(f"A record cannot store a value of type {type(value).__name__}.")
    return value.item()


def read_record[RecordT](
    path: Path,
    record_type: type[RecordT],
    description: str,
    *,
    overrides: Mapping[str, Any] | None = None,
) -> RecordT:
    """Read a JSON record and validate it against `record_type`.

    Args:
        path: A file written by `write_record`.
        record_type: The Struct type to return.
        description: The subject of error messages, such as "The model 'mine'".
        overrides: Values, by key, for fields that the file does not store.

    Raises:
        UserError: The file is unreadable, has a newer format, or has a missing or invalid field.
    """
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        version = int(fields.pop("format"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise make_corrupt_file_error(description, path) from error
    check_format_version(version, description)
    try:
        return msgspec.convert({**fields, **(overrides or {})}, record_type)
    except (msgspec.ValidationError, UserError) as error:  # `__post_init__` may raise UserError
        raise make_corrupt_file_error(description, path, str(error)) from error


def check_format_version(version: int, description: str) -> None:
    """Raise UserError if `version` is greater than FORMAT_VERSION."""
    if version > FORMAT_VERSION:
        raise UserError(
            f"{description} was saved by a newer mnist-demo (format {version}; "
            f"this version reads up to {FORMAT_VERSION}): upgrade to open it."
        )


def make_corrupt_file_error(description: str, path: Path, reason: str | None = None) -> UserError:
    """Return the error for a corrupt stored file. The message omits the directory of `path`."""
    problem = f"invalid ({reason.rstrip('.')})" if reason else "missing or unreadable"
    return UserError(f"{description} is corrupt: {path.name} is {problem}.")
