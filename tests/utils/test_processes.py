import os
import subprocess
import sys

import psutil
import pytest

from mnist_demo.utils.processes import (
    MAX_NICENESS,
    lower_process_priority,
    raise_open_file_limit,
    suppress_native_stderr,
)


@pytest.mark.slow
def test_lower_process_priority_changes_running_process_and_ignores_exited_process():
    expected = psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else MAX_NICENESS
    with subprocess.Popen(
        [sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE
    ) as process:
        lower_process_priority(process.pid)
        assert psutil.Process(process.pid).nice() == expected
    lower_process_priority(process.pid)


def test_suppress_native_stderr_discards_output_only_within_block(capfd):
    with suppress_native_stderr():
        os.write(2, b"inside")
    os.write(2, b"outside")
    assert capfd.readouterr().err == "outside"


def test_raise_open_file_limit_raises_the_soft_limit():
    resource = pytest.importorskip("resource")
    original_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, original_limits[1]))
    try:
        raise_open_file_limit()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 256
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, original_limits)
