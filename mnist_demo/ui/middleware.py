"""ASGI middleware that runs before Streamlit: socket options, origins, paths and cookies."""

import logging
import secrets
import socket
from contextlib import suppress
from urllib.parse import quote, urlencode, urlsplit

from cachetools import TTLCache, cached
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from mnist_demo.classroom.authentication import USER_COOKIE
from mnist_demo.classroom.deployment import PUBLIC_URL_ENV_VAR, get_origin, get_public_url
from mnist_demo.classroom.teacher_key import is_teacher_key
from mnist_demo.ui.connections import is_allowed_origin, select_teacher_cookie_name
from mnist_demo.ui.limit_middleware import UploadLimitMiddleware, WebSocketLimitMiddleware
from mnist_demo.ui.urls import get_base_path, get_route_path

logger = logging.getLogger(__name__)

_COOKIE_ATTRIBUTES = "Max-Age=2592000; HttpOnly; SameSite=Lax"


class TcpNoDelayMiddleware:
    """Sets TCP_NODELAY on each connection before its first response.

    A rerun sends many small messages, and Nagle's algorithm delays the rest until the first is
    acknowledged, which can take longer than the rerun. asyncio sets the option only on sockets
    created with IPPROTO_TCP, which Streamlit's listening socket is not.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._has_warned = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            # ASGI does not expose the socket, but Uvicorn's `receive` is a method of the object
            # that holds the connection's transport.
            transport = getattr(getattr(receive, "__self__", None), "transport", None)
            if transport and (connection := transport.get_extra_info("socket")):
                with suppress(OSError):  # the client has already disconnected
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            elif not transport and not self._has_warned:
                self._has_warned = True
                logger.warning("Cannot set TCP_NODELAY: the ASGI server exposes no transport.")
        await self._app(scope, receive, send)


class OriginMiddleware:
    """Rejects a WebSocket that a page of another site opens, on every route, with status 403.

    Streamlit's own check guards only its own route, and looks up this computer's address on the
    internet when Origin differs from Host.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "websocket":
            connection = HTTPConnection(scope)
            origin = connection.headers.get("origin", "")
            if not is_allowed_origin(connection):
                _warn_about_origin(origin[:100])
                app = WebSocketClose()
            elif origin and origin == get_origin(get_public_url() or ""):
                # Restore the Host that a proxy may have replaced, for Streamlit's check.
                MutableHeaders(scope=scope)["host"] = urlsplit(origin).netloc
        await app(scope, receive, send)


@cached(TTLCache(maxsize=1, ttl=60), key=lambda origin: "")  # browsers retry every few seconds
def _warn_about_origin(origin: str) -> None:
    logger.warning(
        "Rejected a connection from a page at %r. If that is this app behind a proxy, set %s to "
        "the app's address.",
        origin,
        PUBLIC_URL_ENV_VAR,
    )


class BasePathMiddleware:
    """Serves the app under the public URL's path, whether or not the proxy removes that path."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        app, base_path = self._app, get_base_path()
        if scope["type"] == "http" and scope["path"] == base_path:
            # The page loads its scripts from relative URLs, which need the trailing slash.
            app = _redirect(
                f"./{base_path.rpartition('/')[2]}/", scope["query_string"].decode("latin-1")
            )
        elif base_path and scope["path"].startswith(f"{base_path}/"):
            scope["path"] = get_route_path(scope["path"].removeprefix(base_path))
        return await app(scope, receive, send)


class CookieMiddleware:
    """Gives each browser a random user id, and exchanges `?key=` for a cookie.

    The exchange is a redirect, so that no page ever shows the teacher key in its URL.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, app, cookies = Request(scope), self._app, {}
        is_page_request = "text/html" in request.headers.get("accept", "")
        if is_page_request and USER_COOKIE not in request.cookies:
            cookies[USER_COOKIE] = secrets.token_urlsafe(16)
        location = _get_canonical_location(scope["path"])
        if "key" in request.query_params or location.startswith("../"):
            query = [item for item in request.query_params.multi_items() if item[0] != "key"]
            if key := _find_teacher_key(request):
                cookies[select_teacher_cookie_name(request.headers)] = quote(key, safe="")
            elif "key" in request.query_params:
                query.append(("note", "wrong-key"))
            app = _redirect(location, urlencode(query))

        async def send_with_cookies(message: Message) -> None:
            if message["type"] == "http.response.start":
                _add_cookies(message, cookies, is_secure=_is_https(request))
            await send(message)

        return await app(scope, receive, send_with_cookies)


def _find_teacher_key(request: Request) -> str | None:
    """Return the `key` parameter if it is the teacher key."""
    key = request.query_params.get("key", "")
    # A Base64 key that is pasted into a URL has its plus signs decoded as spaces.
    return next(filter(is_teacher_key, (key, key.replace(" ", "+"))), None)


def _get_canonical_location(path: str) -> str:
    """Return a URL, relative to `path`, for the same page without trailing slashes."""
    page_path = path.rstrip("/")
    if page_path == get_route_path():
        return "./"
    slash_count = len(path) - len(page_path)
    return ("../" * slash_count or "./") + quote(page_path.rpartition("/")[2])


def _redirect(relative_url: str, query: str) -> RedirectResponse:
    """A relative URL keeps the scheme, host and path prefix that a proxy hides from the server."""
    url = f"{relative_url}?{query}" if query else relative_url
    return RedirectResponse(url, status_code=303, headers={"cache-control": "no-store"})


def _is_https(request: Request) -> bool:
    if public_url := get_public_url():
        return public_url.startswith("https:")
    return "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))


def _add_cookies(message: Message, cookies: dict[str, str], is_secure: bool) -> None:
    """Add `cookies` to a response. If `is_secure`, mark them and Streamlit's own as Secure."""
    headers = MutableHeaders(scope=message)
    attributes = f"Path={get_base_path() or '/'}; {_COOKIE_ATTRIBUTES}"
    header_values = headers.getlist("set-cookie")
    header_values += [f"{name}={value}; {attributes}" for name, value in cookies.items()]
    del headers["set-cookie"]
    for value in header_values:
        needs_flag = is_secure and "; secure" not in value.lower()
        headers.append("set-cookie", f"{value}; Secure" if needs_flag else value)


# Outermost first. TcpNoDelayMiddleware needs the server's own `receive`.
MIDDLEWARE = [
    Middleware(TcpNoDelayMiddleware),
    Middleware(OriginMiddleware),
    Middleware(BasePathMiddleware),
    Middleware(CookieMiddleware),
    Middleware(WebSocketLimitMiddleware),
    Middleware(UploadLimitMiddleware),
]
