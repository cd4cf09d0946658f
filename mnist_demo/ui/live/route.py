"""The WebSocket route that renders frames. `OriginMiddleware` has already checked the Origin."""

import asyncio
import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import msgspec
from starlette import status
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from mnist_demo.errors import UserError
from mnist_demo.ui.live.frame_rate import FrameRateController
from mnist_demo.ui.live.protocol import LIVE_PATH, FrameRequest, FrameResponse
from mnist_demo.ui.urls import get_route_path

if TYPE_CHECKING:  # importing this at run time would slow down the server's start
    from mnist_demo.ui.live.session import LiveSession

logger = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 1_000_000  # characters; a drawing of `drawing.MAX_POINTS` has about 600,000
MAX_MESSAGES_PER_SECOND = 200  # per connection; a browser sends at most 60 during a stroke
MAX_CONNECTION_COUNT = 2000
THREAD_COUNT = 2  # so that one slow frame does not block all others
SWITCH_INTERVAL_SECONDS = 0.001

# By token. An entry disappears with the Streamlit session that owns it.
live_sessions: WeakValueDictionary[str, LiveSession] = WeakValueDictionary()


def create_live_route() -> WebSocketRoute:
    # A frame releases the GIL dozens of times, and a busy thread keeps it for this long each time.
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    return WebSocketRoute(get_route_path(LIVE_PATH), FrameServer().handle_connection)


class FrameServer:
    """Answers each request with one response. Its state is used only on the event loop."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(THREAD_COUNT, thread_name_prefix="live")
        self._frame_rate = FrameRateController()
        self._busy_tokens: set[str] = set()
        self._connection_count = 0

    async def handle_connection(self, websocket: WebSocket) -> None:
        """Serve one browser tab until it disconnects or exceeds a limit."""
        self._connection_count += 1
        try:
            with suppress(WebSocketDisconnect):
                await websocket.accept()
                try:
                    await self._serve_requests(websocket)
                except UserError as error:
                    await websocket.close(status.WS_1008_POLICY_VIOLATION, str(error))
        finally:
            self._connection_count -= 1

    async def _serve_requests(self, websocket: WebSocket) -> None:
        _check_limit("The connection count", self._connection_count, MAX_CONNECTION_COUNT)
        window_start_time, message_count = time.monotonic(), 0
        while (message := await websocket.receive())["type"] == "websocket.receive":
            if time.monotonic() - window_start_time >= 1:
                window_start_time, message_count = time.monotonic(), 0
            message_count += 1
            _check_limit("The messages per second", message_count, MAX_MESSAGES_PER_SECOND)
            response = await self._handle_request(_decode_request(message.get("text") or ""))
            response.interval_ms = int(1000 * self._frame_rate.interval_seconds)
            await websocket.send_text(msgspec.json.encode(response).decode())

    async def _handle_request(self, request: FrameRequest) -> FrameResponse:
        session = live_sessions.get(request.token)
        if session is None:
            return FrameResponse(needs_rerun=True)
        # Only a finished drawing may wait for a thread, and only one for each session.
        is_saturated = len(self._busy_tokens) >= THREAD_COUNT
        if request.token in self._busy_tokens or (request.is_pen_down and is_saturated):
            return FrameResponse(is_dropped=True)
        self._busy_tokens.add(request.token)
        start_time = time.monotonic()
        try:
            loop = asyncio.get_running_loop()
            return FrameResponse(
                await loop.run_in_executor(self._executor, session.render_frame, request)
            )
        except Exception as error:  # half a stroke may be invalid; a rerun reports a lasting error
            if not isinstance(error, UserError):
                logger.exception("A live view failed.")
            return FrameResponse(needs_rerun=not request.is_pen_down)
        finally:
            self._busy_tokens.remove(request.token)
            self._frame_rate.record_frame(request.token, time.monotonic() - start_time)


def _decode_request(text: str) -> FrameRequest:
    _check_limit("The message length", len(text), MAX_MESSAGE_LENGTH)
    try:
        return msgspec.json.decode(text, type=FrameRequest)
    except msgspec.DecodeError as error:
        raise UserError("The message is not a valid frame request.") from error


def _check_limit(name: str, value: int, max_value: int) -> None:
    if value > max_value:
        raise UserError(f"{name} must be at most {max_value:,}; got {value:,}.")
