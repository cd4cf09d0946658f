"""Start subprocesses, and configure a process's priority, limits and standard error."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mnist_demo.utils.storage import get_data_directory

logger = logging.getLogger(__name__)

MAX_NICENESS = 19
OPEN_FILE_LIMIT = 10_240  # the highest value that every macOS version accepts

_STDERR_DESCRIPTOR = 2
_stderr_lock = threading.RLock()  # all threads share the file descriptor


def start_module_process(
    module: str, *arguments: str, extra_env: Mapping[str, str] | None = None, **popen_options: Any
) -> subprocess.Popen[Any]:
    """Run `python -m module` in a subprocess that uses the same data directory.

    Args:
        module: The dotted name of a module in this package.
        *arguments: Its command-line arguments.
        extra_env: Environment variables to add to those of this process.
        **popen_options: Passed to `subprocess.Popen`.
    """
    # The subprocess has a different working directory, so MNIST_DEMO_HOME must be absolute.
    data_directory = get_data_directory().resolve()
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        cwd=Path(__file__).parents[2],  # makes the package importable from an uninstalled checkout
        env={**os.environ, "MNIST_DEMO_HOME": str(data_directory), **(extra_env or {})},
        **popen_options,
    )


def lower_process_priority(pid: int | None = None, *, niceness: int = MAX_NICENESS) -> None:
    """Lower a process's CPU priority, so that the server stays responsive.

    On Linux, only threads that start after the call inherit the priority.

    Args:
        pid: The process ID, or None for the current process.
        niceness: The POSIX nice value, from 1 to 19; a higher current value is kept. Windows
            uses the below-normal priority class instead.
    """
    import psutil  # imported lazily: the server does not need it at startup

    try:
        process = psutil.Process(pid)
        if sys.platform == "win32":
            process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            process.nice(max(niceness, process.nice()))
    except psutil.NoSuchProcess:
        pass  # the process has already exited
    except psutil.AccessDenied as error:
        logger.warning("Could not lower the process priority: %s", error)


def raise_open_file_limit() -> None:
    """Allow a class's sockets: a browser opens up to eight, and macOS defaults to 256 in all."""
    if sys.platform != "win32":  # Windows has no such limit
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < OPEN_FILE_LIMIT:  # RLIM_INFINITY may be negative
            new_limit = OPEN_FILE_LIMIT if hard_limit < 0 else min(OPEN_FILE_LIMIT, hard_limit)
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))


@contextmanager
def suppress_native_stderr() -> Iterator[None]:
    """Discard everything written to the standard error file descriptor within the block.

    TensorFlow's C++ code logs while it is imported, regardless of the log level. The redirection
    affects every thread, so use it only in a single-purpose process (the worker or the CLI) and
    never in the server.
    """
    with _stderr_lock:
        original_descriptor = os.dup(_STDERR_DESCRIPTOR)
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
        try:
            yield
        finally:
            os.dup2(original_descriptor, _STDERR_DESCRIPTOR)
            os.close(original_descriptor)
