import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from mnist_demo.classroom.deployment import PUBLIC_URL_ENV_VAR, TEACHER_KEY_ENV_VAR
from mnist_demo.models.recipe import Recipe
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import submit_run
from mnist_demo.ui import server
from tests.helpers.asgi import run_coroutine
from tests.helpers.server import ROOT, STREAMLIT_RUN, get_free_port, wait_until
from tests.helpers.streamlit_options import configure_server


def test_printed_urls_have_base_path_and_omit_configured_key(monkeypatch, capsys):
    configure_server(monkeypatch, {"server.baseUrlPath": "a", TEACHER_KEY_ENV_VAR: "secret & long"})
    assert server._print_urls() == "http://localhost:8501/a/classroom?key=secret+%26+long"
    output = capsys.readouterr().out
    assert "http://localhost:8501/a/classroom" in output and "secret" not in output


@pytest.mark.slow
def test_invalid_configuration_stops_the_server_with_one_message():
    variables = {
        PUBLIC_URL_ENV_VAR: "lesson.example",
        "STREAMLIT_SERVER_PORT": str(get_free_port()),
    }
    result = subprocess.run(
        [*STREAMLIT_RUN, "streamlit_app.py"],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert f"{PUBLIC_URL_ENV_VAR} must be" in result.stderr


def test_lifespan_requeues_interrupted_run_and_resumes_queue(monkeypatch):
    async def start_and_stop():
        async with server.manage_lifespan(None):
            pass

    run, supervisor = submit_run(RunConfig("interrupted", Recipe(), ("mnist",))), Mock()
    run.set_flag("started")
    configure_server(monkeypatch, {"server.headless": True})
    monkeypatch.setattr(server, "get_worker_supervisor", lambda: supervisor)
    monkeypatch.setattr(server, "_preload_inference", Mock())
    run_coroutine(start_and_stop())
    wait_until(lambda: supervisor.resume_queue.called)
    assert run.get_status().state == "queued"


@pytest.mark.slow
def test_start_up_imports_no_large_library_that_draw_does_not_need():
    code = (
        "import sys, streamlit_app; from mnist_demo.ui import server; "
        "server._preload_inference(); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert not {"altair", "scipy", "sklearn", "onnxruntime", "tensorflow"} & set(output.split())
