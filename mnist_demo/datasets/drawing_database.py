"""The SQLite database of every classroom's drawings. Only a write creates the file."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.datasets import database_schema as schema
from mnist_demo.errors import UserError
from mnist_demo.utils import storage
from mnist_demo.utils.cache import shared_cache

DATABASE_FILE_NAME = "classroom.sqlite"
BUSY_TIMEOUT_SECONDS = 20

_DESCRIPTION = "The drawing database"  # the subject of error messages


class DamagedDatabaseError(UserError):
    """The file's content is invalid, so only `DrawingDatabase.set_aside` restores service."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{_DESCRIPTION} is corrupt: {DATABASE_FILE_NAME} is invalid ({reason}).")


class StoredImage(Protocol):
    """A row of any table of labeled drawings."""

    @property
    def label(self) -> int: ...
    @property
    def pixels(self) -> bytes: ...


class Drawing(NamedTuple):
    """A row of the `drawings` table."""

    id: int
    writer_id: str
    label: int
    partition: str  # the `use` column: one of the *_PARTITION constants in classroom.py
    is_flagged: bool  # it does not resemble a digit, and is pending the teacher's review
    pixels: bytes


class ClassroomVersion(NamedTuple):
    """A row of the `classes` table: a classroom, and the counters that identify its content."""

    number: int = 1
    id: str = ""  # random, so that it differs from the classrooms of other computers
    added_count: int = 0
    edit_count: int = 0

    def extends(self, other: ClassroomVersion) -> bool:
        """Return whether this version is `other` with zero or more drawings appended."""
        return self.added_count >= other.added_count and self == other._replace(
            added_count=self.added_count
        )


@dataclass(frozen=True)
class ClassroomSnapshot:
    """The drawings of one classroom at one version, oldest first."""

    version: ClassroomVersion = field(default_factory=ClassroomVersion)
    drawings: tuple[Drawing, ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def accepted_drawings(self) -> list[Drawing]:
        return [drawing for drawing in self.drawings if not drawing.is_flagged]

    @cached_property
    def flagged_drawings(self) -> list[Drawing]:
        return [drawing for drawing in self.drawings if drawing.is_flagged]

    def get_writer_drawings(self, writer_id: str) -> list[Drawing]:
        return [drawing for drawing in self.drawings if drawing.writer_id == writer_id]


class DrawingDatabase:
    """Thread-safe access to the database file at `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Threads queue on this lock, instead of sleeping and retrying in SQLite's busy handler.
        self._lock = threading.RLock()
        self._cached_snapshot = ClassroomSnapshot()

    def list_versions(self) -> list[ClassroomVersion]:
        """Return the latest version of every classroom, with the current classroom last."""
        with self.begin_read() as connection:
            return _select_versions(connection) if connection else []

    def read_current_snapshot(self) -> ClassroomSnapshot:
        """Return the current classroom. Pages poll this every second, so it reads incrementally."""
        with self.begin_read() as connection:
            if not connection:
                return ClassroomSnapshot()
            version = _select_versions(connection)[-1]
            cached_version = self._cached_snapshot.version
            if version != cached_version:
                is_append_only = version.extends(cached_version)
                cached_drawings = self._cached_snapshot.drawings if is_append_only else ()
                last_id = cached_drawings[-1].id if cached_drawings else 0
                new_drawings = _select_drawings(connection, version, after_id=last_id)
                self._cached_snapshot = ClassroomSnapshot(version, cached_drawings + new_drawings)
            return self._cached_snapshot

    def read_snapshot(self, version: ClassroomVersion) -> ClassroomSnapshot:
        """Read all the drawings of the classroom `version.number`, bypassing the cache."""
        with self.begin_read() as connection:
            drawings = _select_drawings(connection, version) if connection else ()
            return ClassroomSnapshot(version, drawings)

    def check_integrity(self) -> None:
        """Read the whole file, and raise `DamagedDatabaseError` if any part of it is invalid."""
        with self.begin_read() as connection:
            if connection:
                (result,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
                if result != "ok":
                    raise DamagedDatabaseError("it fails SQLite's integrity check")
                for table_name in schema.TABLE_NAMES:
                    connection.execute(f"SELECT * FROM {table_name} LIMIT 1")
                for version in _select_versions(connection):
                    _select_drawings(connection, version)
                for row in connection.execute("SELECT id, label, pixels FROM fooling_attempts"):
                    check_stored_drawing(*row)

    def set_aside(self) -> Path | None:
        """Rename a damaged file and return its new path. Return None if the file is intact."""
        with self._lock:
            try:
                self.check_integrity()
            except DamagedDatabaseError:
                name = f"classroom-damaged-{date.today()}-{storage.generate_id()[:6]}.sqlite"
                # SQLite would apply a leftover journal to the next file with the original name.
                for path in self.path.parent.glob(f"{self.path.name}-journal"):
                    path.rename(path.with_name(f"{name}-journal"))
                return self.path.rename(self.path.with_name(name))
        return None

    @contextmanager
    def begin_transaction(self) -> Iterator[tuple[sqlite3.Connection, ClassroomVersion]]:
        """Yield a connection and the current classroom. Commit to disk unless the block raises."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connect() as connection:
            connection.execute("PRAGMA secure_delete = ON")  # overwrite deleted drawings on disk
            connection.execute("BEGIN IMMEDIATE")
            schema.migrate_schema(connection)
            yield connection, _select_versions(connection)[-1]
            connection.execute("COMMIT")

    @contextmanager
    def begin_read(self) -> Iterator[sqlite3.Connection | None]:
        """Yield a connection in a read transaction, or None if nothing has been stored."""
        if not self.path.exists():
            yield None
            return
        with self._connect() as connection:
            connection.execute("BEGIN")
            if format_version := schema.read_format_version(connection):
                schema.add_temporary_tables(connection, format_version)
            elif connection.execute("SELECT 1 FROM sqlite_schema").fetchone():
                raise DamagedDatabaseError("it has tables but no format version")
            yield connection if format_version else None

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection. Closing it rolls back any uncommitted transaction."""
        try:
            # By path, because SQLite rejects the host in the file: URI of a Windows network share.
            with (
                self._lock,
                closing(
                    sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
                ) as connection,
            ):
                yield connection
        except sqlite3.DatabaseError as error:
            # An error that SQLite does not number is text that Python cannot decode.
            error_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if isinstance(error, sqlite3.OperationalError) and error_code != sqlite3.SQLITE_ERROR:
                # The file is read-only or locked, or the disk is full. The message has no path.
                raise UserError(f"{_DESCRIPTION} cannot be used: {error}.") from error
            raise DamagedDatabaseError(str(error)[:100]) from error
        except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged schema
            raise DamagedDatabaseError("its schema is not text") from error


def get_drawing_database() -> DrawingDatabase:
    """Return the shared `DrawingDatabase` of the data directory."""
    return _get_database_for_path(storage.get_data_directory() / DATABASE_FILE_NAME)


def stack_images(drawings: Sequence[StoredImage]) -> ImageArray:
    """Return the pixels of `drawings` as an array of shape (drawing_count, 28, 28)."""
    buffer = bytearray().join(drawing.pixels for drawing in drawings)
    return np.frombuffer(buffer, np.uint8).reshape(-1, IMAGE_SIZE, IMAGE_SIZE)


def count_writers(drawings: Sequence[Drawing]) -> int:
    """Return the number of distinct writers of `drawings`."""
    return len({drawing.writer_id for drawing in drawings})


def check_stored_drawing(drawing_id: int, label: object, pixels: object) -> None:
    """Raise `DamagedDatabaseError` unless a stored row has a digit label and a 28x28 image."""
    if not isinstance(pixels, bytes) or len(pixels) != IMAGE_SIZE**2 or label not in range(10):
        raise DamagedDatabaseError(
            f"drawing {drawing_id} must have 784 pixels and a label from 0 to 9"
        )


@shared_cache(max_size=4)
def _get_database_for_path(path: Path) -> DrawingDatabase:
    """Return one instance per path, so that all threads share its lock and cached snapshot."""
    return DrawingDatabase(path)


def _select_versions(connection: sqlite3.Connection) -> list[ClassroomVersion]:
    rows = connection.execute("SELECT number, id, added, edits FROM classes ORDER BY number")
    if versions := [ClassroomVersion(*row) for row in rows]:
        return versions
    raise DamagedDatabaseError("the classes table is empty")


def _select_drawings(
    connection: sqlite3.Connection, version: ClassroomVersion, after_id: int = 0
) -> tuple[Drawing, ...]:
    # The unary + disables the index on `class`, so SQLite seeks to the few new rows by ID.
    rows = connection.execute(
        "SELECT id, writer, label, use, flagged, pixels FROM drawings "
        f"WHERE {'+class' if after_id else 'class'} = ? AND id > ? ORDER BY id",
        [version.number, after_id],
    )
    drawings = tuple(Drawing(*row) for row in rows)
    for drawing in drawings:
        check_stored_drawing(drawing.id, drawing.label, drawing.pixels)
    return drawings
