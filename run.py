"""Install mnist-demo into .venv when needed, then run the app or its checks.

python run.py [COMMAND...]   the app, or any `mnist-demo` command
python run.py test [ARGS...] the tests; ARGS go to pytest
python run.py lint           ruff, mypy and import-linter

This file needs only the standard library. uv finds or downloads the Python version in
.python-version, which need not be the one that runs this file.
"""

import hashlib
import os
import platform
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
BOOTSTRAP_DIRECTORY = ROOT / ".bootstrap"  # uv itself, and the installation log
LOCK_FILE_NAME = "requirements-lock.txt"
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
REQUIRED_GIGABYTES = 4
PROGRESS_INTERVAL_SECONDS = 3

UNSUPPORTED_PLATFORMS = {("Darwin", "x86_64"): "Intel Macs", ("Windows", "ARM64"): "Windows on Arm"}
DISK_FULL_MESSAGE = (
    f"The disk is full: free {REQUIRED_GIGABYTES} GB for the installation, then run this again."
)
# pip and uv use one exit code for every failure, so only their output identifies the cause.
FAILURE_MESSAGES = {
    ("no space left", "not enough space", "quota exceeded"): DISK_FULL_MESSAGE,
    ("ensurepip",): (
        "This Python has no pip: install its venv package (python3-venv on Debian) or uv, "
        "then run this again."
    ),
    ("failed to download", "failed to fetch", "error sending request", "connection"): (
        "The network is unreachable: connect to the internet for the installation, "
        "then run this again."
    ),
}


def get_executable(name: str, environment: Path) -> Path:
    return environment / (f"Scripts/{name}.exe" if os.name == "nt" else f"bin/{name}")


def check_platform() -> None:
    if platform_name := UNSUPPORTED_PLATFORMS.get((platform.system(), platform.machine())):
        sys.exit(
            f"TensorFlow has no build for {platform_name}: run mnist-demo on Linux, Windows x64 "
            "or Apple silicon, and open it from this computer's browser."
        )


def describe_failure(output: str, log_path: Path) -> str:
    for patterns, message in FAILURE_MESSAGES.items():
        if any(pattern in output.lower() for pattern in patterns):
            return message
    if shutil.disk_usage(ROOT).free < 2**20:  # the error could not even be written to the log
        return DISK_FULL_MESSAGE
    return f"The installation failed: see {log_path} for the cause, then run this again."


def run_install_step(description: str, *command: str | Path) -> None:
    """Run `command` with a progress report, and exit with the cause if it fails."""
    print(f"{description}...", file=sys.stderr, flush=True)
    log_path, start_time = BOOTSTRAP_DIRECTORY / "install.log", time.monotonic()
    # School networks often sign HTTPS with a certificate that only the operating system trusts.
    variables = {"UV_SYSTEM_CERTS": "true", **os.environ, "NO_COLOR": "1"}
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, cwd=ROOT, env=variables, stdout=log, stderr=log)
    while process.poll() is None:
        try:
            process.wait(PROGRESS_INTERVAL_SECONDS)
        except subprocess.TimeoutExpired:
            lines = log_path.read_text("utf-8", "replace").splitlines()
            status = next((line.strip() for line in reversed(lines) if "Download" in line), "")
            print(f"  {time.monotonic() - start_time:3.0f} s  {status[:70]}", file=sys.stderr)
    if process.returncode:
        sys.exit(describe_failure(log_path.read_text("utf-8", "replace"), log_path))


def find_uv() -> str | Path:
    """Return the user's uv, or install a private one."""
    uv_environment = BOOTSTRAP_DIRECTORY / "uv"
    uv = shutil.which("uv") or get_executable("uv", uv_environment)
    if not Path(uv).exists():
        run_install_step("Preparing pip", sys.executable, "-m", "venv", "--clear", uv_environment)
        pip = (get_executable("python", uv_environment), "-m", "pip", "install", "--retries=1")
        run_install_step("Installing uv", *pip, "--constraint", LOCK_FILE_NAME, "uv")
    return uv


def compute_dependency_hash() -> str:
    names = (LOCK_FILE_NAME, "requirements.txt", "pyproject.toml")
    return hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in names)).hexdigest()


def read_receipt() -> list[str]:
    """Return the dependency hash and targets of the last complete installation, if it is usable."""
    try:
        checkout, *receipt = (ENVIRONMENT / "receipt.txt").read_text("utf-8").splitlines()
        config = (ENVIRONMENT / "pyvenv.cfg").read_text("utf-8")
    except (OSError, ValueError):
        return []
    is_usable = (
        checkout == str(ROOT)  # a virtual environment holds absolute paths
        and f"version_info = {PYTHON_VERSION}" in config
        and get_executable("python", ENVIRONMENT).exists()
    )
    return receipt if is_usable else []


def is_installed(target: str) -> bool:
    return {compute_dependency_hash(), target} <= set(read_receipt())


def install_project(target: str) -> None:
    """Install `target`, which is "." or ".[dev]", at the versions in the lock file."""
    uv = find_uv()
    if not read_receipt():
        shutil.rmtree(ENVIRONMENT, ignore_errors=True)
        create = (uv, "venv", "--no-project", "--python", PYTHON_VERSION, ENVIRONMENT)
        run_install_step(f"Creating .venv with Python {PYTHON_VERSION}", *create)
    run_install_step(
        "Installing the libraries, which later starts skip",
        *(uv, "pip", "install", "--python", ENVIRONMENT, "--editable", target),
        "--compile-bytecode",  # or the first page and the first run would wait for it
        *("--constraints", LOCK_FILE_NAME, "--build-constraints", LOCK_FILE_NAME),
    )
    receipt = (str(ROOT), compute_dependency_hash(), ".", target)
    (ENVIRONMENT / "receipt.txt").write_text("\n".join(receipt), "utf-8")


def ensure_installed(target: str) -> None:
    if is_installed(target):
        return
    check_platform()
    try:
        BOOTSTRAP_DIRECTORY.mkdir(exist_ok=True)
        # SQLite has the standard library's only portable file lock; a second start waits on it.
        with closing(sqlite3.connect(BOOTSTRAP_DIRECTORY / "lock", timeout=3600)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            if not is_installed(target):
                install_project(target)
    except (OSError, sqlite3.Error) as error:
        is_disk_full = shutil.disk_usage(ROOT).free < 2**20
        sys.exit(DISK_FULL_MESSAGE if is_disk_full else f"Cannot install into {ROOT}: {error}.")
    except KeyboardInterrupt:
        sys.exit("The installation was interrupted: run this again to continue it.")


def run_program(name: str, *arguments: str, cwd: Path | None = None) -> int:
    with subprocess.Popen([get_executable(name, ENVIRONMENT), *arguments], cwd=cwd) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # the child received the signal too, and exits by itself


def main(arguments: list[str]) -> int:
    task = arguments[0] if arguments else ""
    ensure_installed(".[dev]" if task in ("test", "lint") else ".")
    if task == "test":
        options = ("--numprocesses=2", "--dist=loadfile", *arguments[1:])
        return run_program("pytest", *options, cwd=ROOT)
    if task == "lint":
        checks = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
        return max(abs(run_program(*check, cwd=ROOT)) for check in checks)
    if os.name == "posix":  # replace this process, so that signals reach the server
        executable = str(get_executable("mnist-demo", ENVIRONMENT))
        os.execv(executable, [executable, *arguments])
    return run_program("mnist-demo", *arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
