"""ASGI middleware for server-wide limits, which also hold for students who discard cookies."""

from typing import NamedTuple

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit.runtime import Runtime

from mnist_demo.classroom.rate_limits import (
    MAX_STORED_MEGABYTES,
    MAX_STUDENT_WEBSOCKETS,
    UploadRateLimiter,
)
from mnist_demo.errors import UserError
from mnist_demo.ui.connections import identify_connection

_MIN_MEGABYTES = 0.25  # counted for each stored file, which also bounds the number of files


class WebSocketLimitMiddleware:
    """Rejects students' WebSockets beyond a server-wide count. The teacher can always connect."""

    def __init__(self, app: ASGIApp, max_count: int = MAX_STUDENT_WEBSOCKETS) -> None:
        self._app = app
        self._remaining_count = max_count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket" or identify_connection(HTTPConnection(scope)).is_teacher:
            return await self._app(scope, receive, send)
        if not self._remaining_count:
            return await WebSocketClose()(scope, receive, send)
        self._remaining_count -= 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._remaining_count += 1


class _StoredFile(NamedTuple):
    session_id: str
    file_id: str


class UploadLimitMiddleware:
    """Rejects a student's upload that exceeds a limit, with status 413, before reading its body.

    A file uploader's own limit is checked only in the browser, and Streamlit's server-wide limit
    is sized for datasets.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._rate_limiter = UploadRateLimiter()
        self._incoming_megabytes: list[float] = []
        self._stored_megabytes: dict[_StoredFile, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "PUT":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        user = identify_connection(connection)
        if user.is_teacher:
            return await self._app(scope, receive, send)
        is_chunked = "transfer-encoding" in connection.headers  # overrides Content-Length
        content_length = "inf" if is_chunked else connection.headers.get("content-length", "inf")
        megabytes = float(content_length) / 2**20
        try:
            self._rate_limiter.admit_upload(user, megabytes, self._get_used_megabytes())
        except UserError as error:
            return await PlainTextResponse(str(error), status_code=413)(scope, receive, send)
        self._incoming_megabytes.append(megabytes)
        try:
            return await self._app(scope, receive, send)
        finally:
            self._incoming_megabytes.remove(megabytes)
            parent_path, _, file_id = scope["path"].rpartition("/")
            stored_file = _StoredFile(parent_path.rpartition("/")[2], file_id)
            # A failed request for the same file leaves the earlier content in memory.
            previous_megabytes = self._stored_megabytes.get(stored_file, 0)
            self._stored_megabytes[stored_file] = max(megabytes, previous_megabytes, _MIN_MEGABYTES)

    def _get_used_megabytes(self) -> float:
        """Return the size of the students' files that are in memory or on their way there."""
        runtime = Runtime.instance()
        # Streamlit frees a closed session's files only when the garbage collector finds it.
        is_memory_low = sum(self._stored_megabytes.values()) > MAX_STORED_MEGABYTES / 2
        for file in list(self._stored_megabytes):
            if is_memory_low and not runtime.is_active_session(file.session_id):
                runtime.uploaded_file_mgr.remove_session_files(file.session_id)
            if not runtime.uploaded_file_mgr.get_files(file.session_id, [file.file_id]):
                del self._stored_megabytes[file]
        return sum(self._incoming_megabytes) + sum(self._stored_megabytes.values())
