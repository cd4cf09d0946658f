"""A client of the live route, which sends a stroke while it is drawn as live.js does."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from websockets.asyncio.client import ClientConnection

from benchmarks.streamlit_client import TIMEOUT_SECONDS, connect_socket
from mnist_demo.ui.components.drawing import StrokeRecords
from mnist_demo.ui.live.protocol import LIVE_PATH, FrameRequest, FrameResponse

POINTER_EVENT_SECONDS = 1 / 60


class LiveClient:
    def __init__(self, socket: ClientConnection, view_data: dict[str, Any]) -> None:
        self._socket, self._view_data = socket, view_data
        self._next_frame_time = 0.0
        self.patches: dict[str, Any] = {}  # of the last finished drawing
        self.mid_stroke_frame_count = 0

    async def draw_last_stroke(self, strokes: StrokeRecords, duration_seconds: float) -> float:
        """Draw the last of `strokes`, and return the seconds from pen-up to the final result.

        That includes the wait for a request that is still in flight at pen-up.
        """
        *finished_strokes, stroke = strokes
        start_time = time.perf_counter()
        pen_up_time = start_time + duration_seconds
        self._next_frame_time = max(self._next_frame_time, start_time + POINTER_EVENT_SECONDS)
        while max(self._next_frame_time, time.perf_counter()) < pen_up_time:
            await _sleep_until(self._next_frame_time)
            fraction = (time.perf_counter() - start_time) / duration_seconds
            points = stroke.points[: 1 + int(fraction * len(stroke.points))]
            unfinished_stroke = msgspec.structs.replace(stroke, points=points)
            response = await self._send_request((*finished_strokes, unfinished_stroke), True)
            self.mid_stroke_frame_count += bool(response.patches)
        await _sleep_until(pen_up_time)
        await self.request_final_frame(strokes)
        return time.perf_counter() - pen_up_time

    async def request_final_frame(self, strokes: StrokeRecords) -> None:
        self.patches = (await self._send_request(strokes, False)).patches

    async def _send_request(self, strokes: StrokeRecords, is_pen_down: bool) -> FrameResponse:
        view_keys = frozenset([self._view_data["viewKey"]])
        request = FrameRequest(self._view_data["token"], view_keys, strokes, is_pen_down)
        send_time = time.perf_counter()
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await self._socket.send(msgspec.json.encode(request), text=True)
            message = await self._socket.recv(decode=False)
        response = msgspec.json.decode(message, type=FrameResponse)
        self._next_frame_time = send_time + response.interval_ms / 1000
        return response


@asynccontextmanager
async def connect_live_client(url: str, view_data: dict[str, Any]) -> AsyncIterator[LiveClient]:
    """Connect to the app at `url`. `view_data` is the data of a live view's component."""
    async with connect_socket(url + LIVE_PATH) as socket:
        yield LiveClient(socket, view_data)


async def _sleep_until(end_time: float) -> None:
    await asyncio.sleep(max(0.0, end_time - time.perf_counter()))
