"""Server start-up: the launcher, logging, the printed URLs and the warm-up."""

import gc
import logging
import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

import streamlit as st

from mnist_demo.classroom.deployment import CLASSROOM_ENV_VAR, TEACHER_KEY_ENV_VAR
from mnist_demo.classroom.teacher_key import get_configured_key, get_teacher_key
from mnist_demo.errors import UserError
from mnist_demo.models.registry import load_model
from mnist_demo.runs.queue import requeue_interrupted_runs
from mnist_demo.runs.supervisor import get_worker_supervisor
from mnist_demo.ui.connections import is_single_user_server
from mnist_demo.ui.urls import build_page_url, get_server_url
from mnist_demo.utils.processes import raise_open_file_limit

# In the order in which the first page needs them. Streamlit imports pandas to show a component.
_PRELOADED_MODULES = ("mnist_demo.ui.draw.digit", "pandas")


def launch_server(port: int | None, classroom: bool) -> None:
    """Run `streamlit run streamlit_app.py` in this process, from a checkout or an installed wheel.

    Args:
        port: The TCP port, or None for Streamlit's default.
        classroom: Whether to listen on all network interfaces instead of localhost.
    """
    from streamlit.web.cli import main as run_streamlit  # the `streamlit` command's entry point

    package_directory = Path(__file__).parents[1]
    app_directory = package_directory / "app"  # exists only in a wheel
    if not app_directory.is_dir():
        app_directory = package_directory.parent
    arguments = ["run", str(app_directory / "streamlit_app.py")]
    if port:
        arguments += ["--server.port", str(port)]
    if classroom:
        os.environ[CLASSROOM_ENV_VAR] = "1"
        arguments += ["--server.address", "0.0.0.0"]
    run_streamlit(arguments, prog_name="streamlit")


@asynccontextmanager
async def manage_lifespan(app: st.App) -> AsyncIterator[None]:
    """Print the URLs, start the warm-up, resume the run queue and open a browser."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    try:
        start_url = _print_urls()
    except UserError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # Uvicorn would catch SystemExit, and bury the message under a traceback
    threading.Thread(target=_preload_inference, daemon=True).start()
    raise_open_file_limit()
    requeue_interrupted_runs()
    threading.Thread(target=get_worker_supervisor().resume_queue, daemon=True).start()
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=(start_url,), daemon=True).start()
    yield


def _print_urls() -> str:
    """Print the app's URL and how to sign in as the teacher, and return the teacher's URL."""
    server_url, teacher_key = get_server_url(), get_teacher_key()
    teacher_url = build_page_url(server_url, "Classroom", {"key": teacher_key})
    if is_single_user_server():
        teacher_url = server_url
        instruction = f"Through a tunnel, the teacher adds ?key={teacher_key}"
    elif get_configured_key():  # a host's logs may have more readers than its secrets
        page_url = build_page_url(server_url, "Classroom")
        instruction = f"The teacher adds ?key= and the value of {TEACHER_KEY_ENV_VAR} to {page_url}"
    else:
        instruction = f"For the teacher alone (keep it off the projector): {teacher_url}"
    print(f"\n  mnist-demo is at {server_url}\n  {instruction}", flush=True)
    return teacher_url


def _preload_inference() -> None:
    """Load what the first prediction needs while the browser is still loading the page."""
    # Arrow's default allocator reserves megabytes per thread, and the chart tables are tiny.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    gc.disable()  # imports create many objects and little garbage
    try:
        for module_name in _PRELOADED_MODULES:
            import_module(module_name)
        load_model()
        gc.freeze()  # these objects are never freed, so garbage collection can skip them
    finally:
        gc.enable()
