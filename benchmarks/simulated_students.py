"""Simulated students. For a given seed, a student makes the same strokes in either app."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from websockets.exceptions import WebSocketException

from benchmarks.live_client import POINTER_EVENT_SECONDS, LiveClient, connect_live_client
from benchmarks.streamlit_client import TIMEOUT_SECONDS, StreamlitClient, connect_client
from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.synthetic.generation import generate_digit_paths
from mnist_demo.preprocessing.strokes import (
    fit_paths_to_canvas,
    preprocess_strokes,
    render_strokes,
)
from mnist_demo.ui.components.actions import DOUBLE_CLICK_SECONDS
from mnist_demo.ui.components.drawing import StrokeRecords, decode_strokes, encode_strokes
from mnist_demo.ui.components.gallery import encode_data_url

PREPARED_DIGIT_COUNT = 300  # precomputed, so that the clients leave the CPU to the server
STROKE_SECONDS = 0.6


class PreparedDigit(NamedTuple):
    label: int
    strokes: StrokeRecords
    data_urls: list[str]  # the canvas as a PNG after each stroke, which the plain app requests
    expected_image: ImageArray  # 28x28


@dataclass
class LoadResults:
    stroke_latencies: list[float] = field(default_factory=list)  # seconds from pen-up
    button_latencies: list[float] = field(default_factory=list)
    mid_stroke_frame_count: int = 0
    acknowledged_images: list[bytes] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class MeasurementWindow:
    """A period that starts once `student_count` students have joined, to exclude page loads."""

    def __init__(self, seconds: float, student_count: int = 0) -> None:
        self._seconds, self._pending_count = seconds, student_count
        self._start_time = time.monotonic() + TIMEOUT_SECONDS * bool(student_count)  # upper bound

    async def wait_for_start(self) -> None:
        self._pending_count -= 1
        if self._pending_count == 0:
            self._start_time = time.monotonic()
        while not self.has_started():
            await asyncio.sleep(0.1)

    def has_started(self) -> bool:
        return time.monotonic() >= self._start_time

    def has_ended(self) -> bool:
        return time.monotonic() >= self._start_time + self._seconds


@cache
def prepare_digit(seed: int) -> PreparedDigit:
    rng = np.random.default_rng(seed)
    label = int(rng.integers(10))
    strokes = fit_paths_to_canvas(generate_digit_paths(label, rng), rng.uniform(130, 230), 18)
    canvases = [render_strokes(strokes[: index + 1]) for index in range(len(strokes))]
    data_urls = [encode_data_url(np.dstack([gray] * 3 + [gray | 255])) for gray in canvases]
    records = encode_strokes(strokes)
    image = preprocess_strokes(decode_strokes(records), "digit").image
    return PreparedDigit(label, records, data_urls, image)


class Student:
    """One user. A stroke starts `stroke_interval` seconds (a range) after the previous one."""

    def __init__(
        self, url: str, seed: int, results: LoadResults, stroke_interval: tuple[float, float]
    ) -> None:
        self._url, self._results, self._stroke_interval = url, results, stroke_interval
        self._rng = np.random.default_rng(seed)
        self._stroke_seconds = min(STROKE_SECONDS, stroke_interval[0])
        self._stroke_ids = count(1)
        self._last_stroke_time = time.monotonic()

    async def use_draw_page(self, window: MeasurementWindow, submission_interval: int = 2) -> None:
        """Draw and clear digits, and submit one in each `submission_interval` (none if 0)."""
        async with self._open_draw_page() as (client, live_client):
            await self._wait_for_window(window)
            for digit_count, digit in enumerate(self._iterate_digits(window), start=1):
                strokes = self._number_strokes(digit)
                for stroke_count in range(1, len(strokes) + 1):
                    await self._wait_for_next_stroke()
                    await self._draw_stroke(live_client, strokes[:stroke_count])
                if (
                    encode_data_url(digit.expected_image)
                    not in live_client.patches["digit"]["details"]
                ):
                    client.errors.append("A final result was not that of the finished drawing.")
                await asyncio.sleep(self._stroke_seconds)  # reads the result
                if submission_interval and digit_count % submission_interval == 0:
                    client.set_strokes("canvas", strokes)
                    await client.set_widget("is_label_popover_open", bool_value=True)
                    label = {"data": [str(digit.label)]}
                    await client.set_widget("submitted_label", string_array_value=label)
                await live_client.request_final_frame(())  # Clear, which needs no rerun

    async def use_plain_app(self, window: MeasurementWindow) -> None:
        async with connect_client(self._url) as client:
            digit = prepare_digit(0)  # not timed: the first prediction loads the model
            await client.set_plain_canvas(digit.strokes[:1], digit.data_urls[0])
            await self._wait_for_window(window)
            for digit in self._iterate_digits(window):
                for stroke_count, data_url in enumerate(digit.data_urls, start=1):
                    await self._wait_for_next_stroke()
                    seconds = await client.set_plain_canvas(digit.strokes[:stroke_count], data_url)
                    self._results.stroke_latencies.append(seconds)
                if not client.last_text:
                    client.errors.append("A digit received no prediction.")
                await client.set_plain_canvas(())
            self._results.errors += client.errors

    async def draw_and_leave(self, stroke_count: int) -> None:
        async with self._open_draw_page() as (client, live_client):
            for seed in self._rng.integers(PREPARED_DIGIT_COUNT, size=stroke_count).tolist():
                await self._draw_stroke(live_client, prepare_digit(seed).strokes)
                await asyncio.sleep(POINTER_EVENT_SECONDS)  # the route limits the message rate
            await client.click_button("Clear")

    async def use_classroom_page(
        self, window: MeasurementWindow, expect_crash: bool = False
    ) -> None:
        """Draw and submit digits, and record each one that the page acknowledges."""
        await self._wait_for_next_stroke()
        with suppress(*(WebSocketException, OSError) * expect_crash):
            async with connect_client(self._url, "classroom") as client:
                for digit_count, digit in enumerate(self._iterate_digits(window), start=1):
                    for _ in digit.strokes:  # this page sends nothing until Send
                        await self._wait_for_next_stroke()
                    client.set_strokes("class_canvas", self._number_strokes(digit))
                    self._results.button_latencies.append(await client.click_button("Send"))
                    is_round_over = "of your 10" in client.html
                    if is_round_over or f">{digit_count} sent<" in client.html:
                        self._results.acknowledged_images.append(digit.expected_image.tobytes())
                    else:
                        client.errors.append(f"A drawing was rejected: {client.html}")
                    if is_round_over:
                        await client.click_button("next_round")
                    await asyncio.sleep(DOUBLE_CLICK_SECONDS)  # or the next Send is a repetition
                self._results.errors += client.errors

    @asynccontextmanager
    async def _open_draw_page(self) -> AsyncIterator[tuple[StreamlitClient, LiveClient]]:
        async with (
            connect_client(self._url) as client,
            connect_live_client(self._url, client.component_data["live_view_digit"]) as live_client,
        ):
            await live_client.request_final_frame(())
            yield client, live_client
            self._results.errors += client.errors
            self._results.mid_stroke_frame_count += live_client.mid_stroke_frame_count

    def _iterate_digits(self, window: MeasurementWindow) -> Iterator[PreparedDigit]:
        for seed in self._rng.permutation(PREPARED_DIGIT_COUNT).tolist():
            if not window.has_ended():
                yield prepare_digit(seed)

    def _number_strokes(self, digit: PreparedDigit) -> StrokeRecords:
        next(self._stroke_ids)  # the id of the Clear before this digit
        return tuple(replace(stroke, id=next(self._stroke_ids)) for stroke in digit.strokes)

    async def _draw_stroke(self, live_client: LiveClient, strokes: StrokeRecords) -> None:
        seconds = await live_client.draw_last_stroke(strokes, self._stroke_seconds)
        self._results.stroke_latencies.append(seconds)

    async def _wait_for_window(self, window: MeasurementWindow) -> None:
        await window.wait_for_start()
        phase_offset = self._rng.uniform(0, self._stroke_interval[0])
        self._last_stroke_time = time.monotonic() - phase_offset

    async def _wait_for_next_stroke(self) -> None:
        """A stroke also waits for the previous response, which favors a slow app."""
        next_time = self._last_stroke_time + self._rng.uniform(*self._stroke_interval)
        await asyncio.sleep(max(0.0, next_time - time.monotonic()))
        self._last_stroke_time = time.monotonic()
