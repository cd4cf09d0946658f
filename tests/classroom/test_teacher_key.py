import stat
import sys
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from mnist_demo.classroom import teacher_key
from mnist_demo.classroom.deployment import TEACHER_KEY_ENV_VAR
from mnist_demo.classroom.teacher_key import (
    get_key_path,
    get_teacher_key,
    is_teacher_key,
    renew_teacher_key,
)
from mnist_demo.cli import serve_app
from mnist_demo.errors import UserError


def get_key_after_restart():
    teacher_key._load_or_create_key.cache_clear()
    return get_teacher_key()


def test_key_survives_restart_until_it_is_renewed(monkeypatch):
    monkeypatch.setattr("mnist_demo.ui.server.launch_server", Mock())
    old_key = get_teacher_key()
    assert CliRunner().invoke(serve_app).exit_code == 0
    assert get_key_after_restart() == old_key
    assert CliRunner().invoke(serve_app, ["--new-key"]).exit_code == 0
    assert not is_teacher_key(old_key)
    assert get_teacher_key() == get_key_after_restart() != old_key


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_key_is_readable_by_its_owner_only():
    get_teacher_key()
    path = get_key_path()
    assert [stat.S_IMODE(entry.stat().st_mode) for entry in (path, path.parent)] == [0o600, 0o700]
    path.chmod(0o644)
    get_key_after_restart()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("content", [b"", b"\n", b"abc", b"\0" * 17, b"\xff" * 17])
def test_corrupt_key_file_is_replaced(content):
    get_teacher_key()
    get_key_path().write_bytes(content)
    key = get_key_after_restart()
    assert len(key) == 16 and key == get_key_after_restart()


def test_unwritable_data_directory_gives_a_temporary_key(data_directory, caplog):
    data_directory.touch()
    assert is_teacher_key(get_teacher_key())
    assert "cannot be stored" in caplog.text


def test_incorrect_key_is_rejected():
    key = get_teacher_key()
    assert not any(map(is_teacher_key, ["", key[:-1], f"{key} ", key.swapcase(), "\ud800"]))


def test_environment_overrides_stored_key(monkeypatch):
    stored_key = get_teacher_key()
    monkeypatch.setenv(TEACHER_KEY_ENV_VAR, "a long enough key")
    assert is_teacher_key("a long enough key") and not is_teacher_key(stored_key)
    with pytest.raises(UserError, match="change that variable"):
        renew_teacher_key()
    monkeypatch.setenv(TEACHER_KEY_ENV_VAR, "secret")
    with pytest.raises(UserError, match="between 12 and 200 characters; got 6"):
        get_teacher_key()
