import asyncio
import socket
from urllib.parse import quote, urljoin

import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from websockets.asyncio.client import connect

from mnist_demo.classroom.deployment import PUBLIC_URL_ENV_VAR, TEACHER_KEY_ENV_VAR
from mnist_demo.ui.connections import identify_connection
from mnist_demo.ui.middleware import MIDDLEWARE, TcpNoDelayMiddleware
from tests.helpers.asgi import run_coroutine, send_request
from tests.helpers.streamlit_options import configure_server

PUBLIC_URL = "https://lesson.example/mnist"


async def respond_to_http(request):
    return PlainTextResponse("ok")


async def respond_to_websocket(websocket):
    await websocket.accept()
    await websocket.receive()


async def read_tcp_nodelay_options(middleware):
    """Return the server's TCP_NODELAY option for an HTTP and a WebSocket connection."""
    routes = [Route("/", respond_to_http), WebSocketRoute("/", respond_to_websocket)]
    app = Starlette(routes=routes, middleware=middleware)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:  # protocol 0, like Streamlit's
        host, port = listener.getsockname()
        server_task = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(host, port)
        writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        await reader.readuntil(b"ok")
        async with connect(f"ws://{host}:{port}/", proxy=None):
            options = [
                connection.transport.get_extra_info("socket").getsockopt(
                    socket.IPPROTO_TCP, socket.TCP_NODELAY
                )
                for connection in server.server_state.connections
            ]
        writer.close()
        server.should_exit = True
        await server_task
    return [bool(option) for option in options]


@pytest.mark.parametrize("middleware, expected", [(MIDDLEWARE, True), ([], False)])
def test_middleware_sets_tcp_nodelay_on_every_connection(middleware, expected):
    assert run_coroutine(read_tcp_nodelay_options(middleware)) == [expected, expected]


def test_tcp_nodelay_middleware_warns_once_without_transport(caplog):
    scopes = []

    async def record_scope(scope, receive, send):
        scopes.append(scope)

    middleware = TcpNoDelayMiddleware(record_scope)
    for _ in range(2):
        run_coroutine(middleware({"type": "http"}, None, None))
    assert len(scopes) == 2
    assert caplog.text.count("Cannot set TCP_NODELAY") == 1


async def report_request(scope, receive, send):
    is_teacher = identify_connection(HTTPConnection(scope)).is_teacher
    headers = {"path": scope["path"], "is-teacher": str(is_teacher), "set-cookie": "xsrf=1"}
    await PlainTextResponse(headers=headers)(scope, receive, send)


def get_response_headers(target, headers=None):
    app = report_request
    for middleware in reversed(MIDDLEWARE[1:]):
        app = middleware.cls(app)
    return Headers(raw=run_coroutine(send_request(app, target, headers))["headers"])


@pytest.mark.parametrize("streamlit_base_path", ["", "/mnist", "/internal"])
@pytest.mark.parametrize("is_prefix_replaced", [False, True])
def test_paths_and_redirects_stay_under_public_url(
    monkeypatch, streamlit_base_path, is_prefix_replaced
):
    settings = {PUBLIC_URL_ENV_VAR: PUBLIC_URL, TEACHER_KEY_ENV_VAR: "configured-key"}
    configure_server(monkeypatch, settings | {"server.baseUrlPath": streamlit_base_path})
    prefix = streamlit_base_path if is_prefix_replaced else "/mnist"
    assert get_response_headers(f"{prefix}/train")["path"] == f"{streamlit_base_path}/train"
    for target, expected in [
        ("/?key=configured-key", "/"),
        ("/train?key=configured-key&model=a+b", "/train?model=a+b"),
        ("/train/?model=mlp", "/train?model=mlp"),
        ("/train?key=x", "/train?note=wrong-key"),
        ("/https:other.example?key=x", "/https%3Aother.example?note=wrong-key"),
    ]:
        location = get_response_headers(prefix + target)["location"]
        assert urljoin(PUBLIC_URL + target, location) == PUBLIC_URL + expected
    location = get_response_headers("/mnist?model=mlp")["location"]
    assert urljoin(PUBLIC_URL, location) == f"{PUBLIC_URL}/?model=mlp"


@pytest.mark.parametrize(
    "path", ["//other.example", "/%5Cother.example", "///", "//other.example/"]
)
def test_redirect_stays_on_the_same_origin(path):
    location = get_response_headers(f"{path}?key=x")["location"]
    assert urljoin(f"http://localhost{path}", location).startswith("http://localhost/")


@pytest.mark.parametrize(
    ("key", "parameter"),
    [("Zm9v+YmFy/YmF6==", "Zm9v+YmFy/YmF6=="), ('é; "a b" %41&c', quote('é; "a b" %41&c'))],
)
def test_key_parameter_is_exchanged_for_a_cookie_named_by_port(monkeypatch, key, parameter):
    configure_server(monkeypatch, {TEACHER_KEY_ENV_VAR: key})
    cookie = get_response_headers(f"/?key={parameter}")["set-cookie"].partition(";")[0]
    assert cookie.startswith("mnist_demo_key_8501=")
    assert get_response_headers("/", {"cookie": cookie})["is-teacher"] == "True"
    assert "set-cookie" not in get_response_headers("/?key=incorrect")


@pytest.mark.parametrize(
    ("settings", "headers", "is_secure", "path"),
    [
        ({}, {}, False, "/"),
        ({}, {"x-forwarded-proto": "https"}, True, "/"),
        ({PUBLIC_URL_ENV_VAR: PUBLIC_URL}, {}, True, "/mnist"),
        ({PUBLIC_URL_ENV_VAR: "http://lesson.example"}, {}, False, "/"),
    ],
)
def test_cookies_are_secure_under_https(monkeypatch, settings, headers, is_secure, path):
    configure_server(monkeypatch, settings)
    cookies = get_response_headers("/", {"accept": "text/html"} | headers).getlist("set-cookie")
    assert [cookie.endswith("; Secure") for cookie in cookies] == [is_secure, is_secure]
    assert f"; Path={path};" in cookies[1] and "HttpOnly" in cookies[1]
