import os
from unittest.mock import Mock

import pytest

from mnist_demo.utils.storage import create_staging_directory, publish_directory, write_atomically


def test_write_atomically_keeps_previous_content_on_failure(tmp_path, monkeypatch):
    path = tmp_path / "output" / "file"
    write_atomically(path, b"old")
    monkeypatch.setattr("pathlib.Path.replace", Mock(side_effect=OSError))
    with pytest.raises(OSError):
        write_atomically(path, b"new")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.fixture
def destination(tmp_path):
    return tmp_path / "published"


@pytest.fixture
def flushes(monkeypatch, destination):
    """The inode of each flushed file or directory, and whether `destination` existed by then."""
    flushes = []

    def record_flush(descriptor):
        flushes.append((os.fstat(descriptor).st_ino, destination.exists()))

    monkeypatch.setattr(os, "fsync", record_flush)
    return flushes


def test_write_atomically_flushes_before_renaming(destination, flushes):
    write_atomically(destination, b"content")
    assert flushes[0] == (destination.stat().st_ino, False)


def test_publish_directory_flushes_every_file_before_renaming(tmp_path, destination, flushes):
    relative_paths = ("card.json", "logs/events")
    with create_staging_directory(tmp_path) as staging_directory:
        (staging_directory / "logs").mkdir()
        for relative_path in relative_paths:
            (staging_directory / relative_path).write_text(relative_path)
        assert publish_directory(staging_directory, destination) == destination
    for relative_path in relative_paths:
        assert (destination / relative_path).read_text() == relative_path
        assert ((destination / relative_path).stat().st_ino, False) in flushes
