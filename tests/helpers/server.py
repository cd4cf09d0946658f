"""Run the real server in a subprocess, for tests and benchmarks."""

import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
STREAMLIT_RUN = (sys.executable, "-m", "streamlit", "run")


class RunningServer(NamedTuple):
    url: str
    port: int
    process: subprocess.Popen
    log_path: Path  # receives the server's stdout and stderr


def get_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_server(
    data_directory, command=(*STREAMLIT_RUN, "streamlit_app.py"), port=None, cwd=ROOT, env=None
):
    """Yield a `RunningServer` once its health check passes, and kill it on exit."""
    port = port or get_free_port()
    Path(data_directory).mkdir(parents=True, exist_ok=True)
    log_path = Path(data_directory).parent / f"server-{port}.log"
    server_variables = {
        "MNIST_DEMO_HOME": str(data_directory),
        "STREAMLIT_SERVER_PORT": str(port),
        "STREAMLIT_SERVER_HEADLESS": "true",
    }
    environment = os.environ | server_variables | (env or {})
    with log_path.open("w") as log_file:
        process = subprocess.Popen(
            command, cwd=cwd, env=environment, stdout=log_file, stderr=log_file
        )
    base_path = environment.get("STREAMLIT_SERVER_BASE_URL_PATH", "")
    url = f"http://localhost:{port}/{base_path}".rstrip("/")
    try:
        wait_until(lambda: process.poll() is not None or _is_healthy(url), interval=0.02)
        assert process.poll() is None, log_path.read_text()
        yield RunningServer(url, port, process, log_path)
    finally:
        process.kill()
        process.wait()


def run_slow_server(data_directory, latency=0.3, element_delay=0.02, **options):
    """Return `run_server` for a server that is as slow as on a busy laptop, but uses no more CPU.

    Args:
        data_directory: The server's data directory.
        latency: Seconds before each message from a browser is handled, on every WebSocket.
        element_delay: Seconds that a script run takes for each element that it shows.
        **options: Passed to `run_server`.
    """
    launcher = (sys.executable, "-m", "tests.helpers.slow_streamlit")
    command = (*launcher, str(latency), str(element_delay), "run", "streamlit_app.py")
    return run_server(data_directory, command, **options)


def read_teacher_key(server):
    """Return the teacher key that `server` printed."""
    return wait_until(lambda: re.search(r"\?key=(\S+)", server.log_path.read_text()))[1]


def wait_until(condition, timeout=90, interval=0.05):
    """Call `condition` every `interval` seconds, and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition was still false after {timeout} seconds"
        time.sleep(interval)
    return result


def _is_healthy(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/_stcore/health", timeout=5):
        return True
    return False
