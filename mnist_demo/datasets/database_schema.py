"""The tables of classroom.sqlite, and the migration from each format to the next."""

import sqlite3

from mnist_demo.errors import UserError
from mnist_demo.utils.storage import generate_id

DATABASE_FORMAT_VERSION = 2  # stored as SQLite's user_version, which is 0 in a new file

# The columns of each table, by the format that added it. A released entry never changes.
_TABLES_BY_FORMAT = {
    1: {
        "classes": "number INTEGER PRIMARY KEY, id TEXT, added INTEGER, edits INTEGER",
        "writers": "class INTEGER, writer TEXT, is_tester INTEGER, PRIMARY KEY (class, writer)",
        "drawings": "id INTEGER PRIMARY KEY AUTOINCREMENT, class INTEGER, writer TEXT,"
        " label INTEGER, use TEXT, flagged INTEGER, pixels BLOB",
    },
    2: {
        "fooling_attempts": "id INTEGER PRIMARY KEY AUTOINCREMENT, class INTEGER, writer TEXT,"
        " label INTEGER, model TEXT, predicted_label TEXT, probability REAL, is_picked INTEGER,"
        " pixels BLOB",
        "challenges": "number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, dataset TEXT,"
        " dataset_id TEXT, max_parameters INTEGER, max_seconds INTEGER, max_attempts INTEGER,"
        " allows_uploads INTEGER, is_open INTEGER",
        "participants": "challenge INTEGER, user TEXT, number INTEGER, nickname TEXT,"
        " is_nickname_locked INTEGER, PRIMARY KEY (challenge, user)",
        "entries": "challenge INTEGER, user TEXT, model_id TEXT, settings TEXT, parameters INTEGER,"
        " validation_accuracy REAL, test_accuracy REAL, PRIMARY KEY (challenge, user)",
    },
}
_INDEXES_BY_FORMAT = {
    1: "by_writer ON drawings (class, writer, flagged)",
    2: "attempts_by_writer ON fooling_attempts (class, writer)",
}
TABLE_NAMES = [name for tables in _TABLES_BY_FORMAT.values() for name in tables]


def read_format_version(connection: sqlite3.Connection) -> int:
    """Return the database's format, or 0 if it is new. Raise `UserError` for a newer format."""
    (format_version,) = connection.execute("PRAGMA user_version").fetchone()
    if format_version > DATABASE_FORMAT_VERSION:
        raise UserError(
            f"The drawing database was saved by a newer mnist-demo (format {format_version}; "
            f"this version reads up to {DATABASE_FORMAT_VERSION}): upgrade to open it."
        )
    return max(format_version, 0)


def migrate_schema(connection: sqlite3.Connection) -> None:
    """Bring a new or older database to the current format, in the caller's transaction."""
    for version in range(read_format_version(connection) + 1, DATABASE_FORMAT_VERSION + 1):
        for name, columns in _TABLES_BY_FORMAT[version].items():
            connection.execute(f"CREATE TABLE {name} ({columns})")
        connection.execute(f"CREATE INDEX {_INDEXES_BY_FORMAT[version]}")
        connection.execute(f"PRAGMA user_version = {version}")
        if version == 1:
            insert_classroom(connection)


def add_temporary_tables(connection: sqlite3.Connection, format_version: int) -> None:
    """Let a reader query an older format as the current one, without modifying the file."""
    for version in range(format_version + 1, DATABASE_FORMAT_VERSION + 1):
        for name, columns in _TABLES_BY_FORMAT[version].items():
            connection.execute(f"CREATE TEMPORARY TABLE {name} ({columns})")


def insert_classroom(connection: sqlite3.Connection) -> None:
    """Insert an empty classroom, which becomes the current one."""
    connection.execute("INSERT INTO classes VALUES (NULL, ?, 0, 0)", [generate_id()])
