"""run.py: when it installs, what it rebuilds, and how it reports a failure."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import run
from tests.helpers.server import ROOT, get_free_port


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the files that run.py reads."""
    root = tmp_path / "check out"
    root.mkdir()
    for name in (run.LOCK_FILE_NAME, "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, root)
    monkeypatch.setattr(run, "ROOT", root)
    monkeypatch.setattr(run, "ENVIRONMENT", root / ".venv")
    monkeypatch.setattr(run, "BOOTSTRAP_DIRECTORY", root / ".bootstrap")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return root


@pytest.fixture
def installs(checkout, monkeypatch):
    """The `uv pip install` commands, which are recorded and not run. `uv venv` is real."""
    commands, run_step = [], run.run_install_step

    def record_step(description, *command):
        if "install" in command:
            commands.append(command)
        else:
            run_step(description, *command)

    monkeypatch.setattr(run, "run_install_step", record_step)
    return commands


def test_ensure_installed_installs_each_target_once(installs):
    for target in (".", ".", ".[dev]", ".", ".[dev]"):
        run.ensure_installed(target)
    assert [command[command.index("--editable") + 1] for command in installs] == [".", ".[dev]"]


def test_changed_lock_file_updates_environment_in_place(checkout, installs):
    run.ensure_installed(".")
    (checkout / ".venv" / "user-package").touch()
    (checkout / run.LOCK_FILE_NAME).write_text("numpy==2.5.0")
    run.ensure_installed(".")
    assert len(installs) == 2
    assert (checkout / ".venv" / "user-package").exists()


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("pyvenv.cfg", "version = 3.15.1"),  # another Python
        ("receipt.txt", ""),  # an incomplete installation
        ("receipt.txt", "/previous/location\nhash\n."),  # a moved checkout
    ],
)
def test_unusable_environment_is_rebuilt(checkout, installs, file_name, content):
    run.ensure_installed(".")
    (checkout / ".venv" / "stale-package").touch()
    (checkout / ".venv" / file_name).write_text(content)
    run.ensure_installed(".")
    assert run.is_installed(".")
    assert not (checkout / ".venv" / "stale-package").exists()


def test_unreachable_index_is_reported_as_network_failure(checkout, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{get_free_port()}/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    with pytest.raises(SystemExit, match=r"^The network is unreachable"):
        run.ensure_installed(".")
    assert not run.is_installed(".")


def test_describe_failure_prefers_full_disk_to_failed_download(tmp_path):
    output = "Failed to download `tensorflow`\n  No space left on device (os error 28)"
    assert run.describe_failure(output, tmp_path).startswith("The disk is full")
    assert str(tmp_path) in run.describe_failure("an unknown error", tmp_path)


@pytest.mark.parametrize(("system", "machine"), [("Darwin", "x86_64"), ("Windows", "ARM64")])
def test_platform_without_tensorflow_is_refused(installs, monkeypatch, system, machine):
    monkeypatch.setattr(run.platform, "system", lambda: system)
    monkeypatch.setattr(run.platform, "machine", lambda: machine)
    with pytest.raises(SystemExit, match="TensorFlow has no build for"):
        run.ensure_installed(".")
    assert not installs


def test_lock_file_pins_every_package_and_names_no_index():
    lines = (ROOT / run.LOCK_FILE_NAME).read_text().splitlines()
    assert all("==" in line for line in lines if not line.startswith("#"))
    assert not any("://" in line for line in lines)
