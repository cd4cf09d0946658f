import pytest
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from mnist_demo.classroom.authentication import USER_COOKIE
from mnist_demo.classroom.deployment import (
    CLASSROOM_ENV_VAR,
    PUBLIC_URL_ENV_VAR,
    TEACHER_KEY_ENV_VAR,
)
from mnist_demo.classroom.teacher_key import get_teacher_key
from mnist_demo.ui.connections import identify_connection, is_allowed_origin
from tests.helpers.streamlit_options import configure_server

PUBLIC_ORIGIN = "https://lesson.example"


def make_connection(host="localhost:8501", origin="http://localhost:8501", cookie=""):
    headers = Headers({"host": host, "origin": origin, "cookie": cookie})
    return HTTPConnection({"type": "websocket", "headers": headers.raw, "client": ("127.0.0.1", 1)})


@pytest.mark.parametrize("host", ["localhost:8501", "127.0.0.1:8501"])
def test_local_user_is_the_teacher_by_default(monkeypatch, host):
    configure_server(monkeypatch, {})
    assert identify_connection(make_connection(host, f"http://{host}")).is_teacher
    assert not identify_connection(make_connection(host, "http://localhost:8080")).is_teacher


@pytest.mark.parametrize(
    "settings",
    [
        {"server.address": "0.0.0.0"},
        {"server.address": "::"},
        {"server.address": None},
        {"server.address": "192.168.1.5"},
        {CLASSROOM_ENV_VAR: "1"},
        {TEACHER_KEY_ENV_VAR: "configured-key"},
        {PUBLIC_URL_ENV_VAR: "https://lesson.example:8501"},
        {"server.baseUrlPath": "mnist"},
        {"server.enableCORS": False},
        {"server.corsAllowedOrigins": [PUBLIC_ORIGIN]},
        {"browser.serverAddress": "lesson.example"},
    ],
)
def test_local_user_of_shared_server_needs_this_ports_cookie(monkeypatch, settings):
    configure_server(monkeypatch, settings)
    key = get_teacher_key()
    for cookie, expected in [
        ("", False),
        (f"mnist_demo_key_8501=x; mnist_demo_key_8502={key}", False),
        (f"mnist_demo_key_8501={key}; mnist_demo_key_8502=x", True),
    ]:
        assert identify_connection(make_connection(cookie=cookie)).is_teacher == expected


@pytest.mark.parametrize(
    ("settings", "host", "origin", "expected"),
    [
        ({}, "10.1.2.3:8501", "http://10.1.2.3:8501", True),
        ({}, "lesson.example", PUBLIC_ORIGIN, True),
        ({}, "lesson.example:443", PUBLIC_ORIGIN, True),
        ({}, "lesson.example", f"{PUBLIC_ORIGIN}:8443", False),
        ({}, "localhost:8501", "http://localhost:3000", False),
        ({}, "localhost:8501", PUBLIC_ORIGIN, False),
        ({}, "", "null", False),
        ({}, "localhost:8501", "http://[", False),
        ({PUBLIC_URL_ENV_VAR: f"{PUBLIC_ORIGIN}/a"}, "app:8501", PUBLIC_ORIGIN, True),
        ({PUBLIC_URL_ENV_VAR: PUBLIC_ORIGIN}, "app:8501", "http://lesson.example", False),
        ({"server.corsAllowedOrigins": [PUBLIC_ORIGIN]}, "app:8501", PUBLIC_ORIGIN, True),
        ({"browser.serverAddress": "lesson.example"}, "app:8501", PUBLIC_ORIGIN, True),
        ({"server.enableCORS": False}, "app:8501", PUBLIC_ORIGIN, True),
    ],
)
def test_is_allowed_origin_compares_host_and_port(monkeypatch, settings, host, origin, expected):
    configure_server(monkeypatch, settings)
    assert is_allowed_origin(make_connection(host, origin)) == expected


def test_is_allowed_origin_accepts_unconfigured_proxy_only_on_this_computer(monkeypatch):
    configure_server(monkeypatch, {})
    cookie = f"{USER_COOKIE}=token"
    assert is_allowed_origin(make_connection(origin="http://localhost:8080", cookie=cookie))
    assert not is_allowed_origin(make_connection(origin=PUBLIC_ORIGIN, cookie=cookie))
