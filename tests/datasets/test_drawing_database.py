import sqlite3
import subprocess
import sys

import numpy as np
import pytest

from mnist_demo import UserError, load_dataset
from mnist_demo.datasets.drawing_database import (
    DamagedDatabaseError,
    DrawingDatabase,
    get_drawing_database,
)
from mnist_demo.datasets.registry import list_dataset_names
from tests.helpers.factories import populate_class, submit_drawings
from tests.helpers.server import ROOT

INTERRUPTED_WRITE_SCRIPT = """
import os
from mnist_demo.datasets.drawing_database import get_drawing_database

with get_drawing_database().begin_transaction() as (connection, _):
    connection.execute("PRAGMA cache_size = 1")  # forces uncommitted pages onto the disk
    connection.execute("UPDATE drawings SET pixels = zeroblob(999999)")
    os._exit(9)
"""


def test_reading_does_not_create_the_data_directory(data_directory):
    assert get_drawing_database().read_current_snapshot().drawings == ()
    assert list_dataset_names() == ["mnist", "fashion-mnist"]
    with pytest.raises(UserError, match="too few drawings"):
        load_dataset("class")
    assert not data_directory.exists()


@pytest.mark.slow
def test_transaction_interrupted_by_process_exit_is_rolled_back():
    drawing_ids = submit_drawings("writer", 3)
    process = subprocess.run([sys.executable, "-c", INTERRUPTED_WRITE_SCRIPT], cwd=ROOT)
    assert process.returncode == 9
    database = get_drawing_database()
    assert database.path.stat().st_size > 999_999
    snapshot = database.read_snapshot(database.list_versions()[-1])
    assert [drawing.id for drawing in snapshot.drawings] == drawing_ids


def test_read_only_database_rejects_writes_and_allows_reads(monkeypatch):
    populate_class(writer_count=1)
    connect = sqlite3.connect

    def connect_read_only(path, **options):  # file permissions have no effect on root
        return connect(f"{path.as_uri()}?mode=ro", uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", connect_read_only)
    with pytest.raises(UserError, match="readonly"):
        submit_drawings("other writer")
    assert sum(load_dataset("class").split_sizes.values()) == 10


def test_database_opens_a_path_whose_uri_sqlite_rejects(data_directory):
    class NetworkSharePath(type(data_directory)):
        def as_uri(self):  # as for a UNC path on Windows
            return f"file://server{self.as_posix()}"

    database = DrawingDatabase(NetworkSharePath(data_directory / "class #1 100%.sqlite"))
    with database.begin_transaction():
        pass
    assert len(database.list_versions()) == 1 and database.path.exists()


def test_any_damage_is_reported_as_such_and_set_aside_unchanged(data_directory):
    populate_class(writer_count=1)
    assert get_drawing_database().set_aside() is None
    content = get_drawing_database().path.read_bytes()
    rng = np.random.default_rng(0)
    variants = [b"not a database" * 99, content[:60] + bytes(4) + content[64:]]  # user_version
    for start in range(100, len(content), 1500):
        variants.append(
            content[:start] + rng.bytes(600)[: len(content) - start] + content[start + 600 :]
        )
    damaged_count = 0
    for index, variant in enumerate(variants):
        database = DrawingDatabase(data_directory / f"{index}.sqlite")
        database.path.write_bytes(variant)
        try:
            database.check_integrity()  # damage to unused space or to pixels is not detectable
        except DamagedDatabaseError:
            damaged_count += 1
            assert database.set_aside().read_bytes() == variant
        else:
            assert index >= 2
        with database.begin_transaction():
            pass
        database.read_current_snapshot()
    assert damaged_count >= 10
