"""The baseline server: plain_app.py with Streamlit's default settings."""

import shutil
import subprocess
import sys
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.helpers.server import ROOT, STREAMLIT_RUN, run_server


@cache
def prepare_plain_app() -> TemporaryDirectory[str]:
    """Copy the app out of the project, so that .streamlit/config.toml does not apply to it."""
    directory = TemporaryDirectory()
    shutil.copy(Path(__file__).with_name("plain_app.py"), directory.name)
    model_path = Path(directory.name, "convnet.keras")
    command = [sys.executable, "-m", "benchmarks.convnet", str(model_path)]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return directory


def run_plain_app() -> AbstractContextManager[Any]:
    directory = Path(prepare_plain_app().name)
    # These two options keep it off the network, and neither slows it.
    options = ("--server.address", "localhost", "--browser.gatherUsageStats", "false")
    return run_server(directory / "data", (*STREAMLIT_RUN, "plain_app.py", *options), cwd=directory)
