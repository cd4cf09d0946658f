"""Shared results are computed once: python -m benchmarks.shared_work [--scenario NAME]

Every measurement starts a fresh server with an empty cache, on loopback.
"""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import click
import psutil
from msgspec.structs import replace

from benchmarks.classroom import (
    format_errors,
    format_latencies,
    format_lost_drawings,
    run_classroom_server,
    run_concurrently,
)
from benchmarks.environment import use_temporary_data_directory
from benchmarks.simulated_students import LoadResults, prepare_digit
from benchmarks.streamlit_client import TIMEOUT_SECONDS, connect_client
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.submissions import submit_drawing
from mnist_demo.datasets.classroom import assign_partition
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.datasets.registry import load_dataset

SCENARIOS = ("wall", "stress-test", "send")
DRAWINGS_PER_WRITER = 100
SEND_INTERVAL_SECONDS = 0.1
DRAWING_SECONDS = (2.0, 10.0)  # the range of the time between one student's drawings
ARRIVAL_INTERVAL_SECONDS = 0.2


@click.command()
@click.option("--scenario", "scenarios", type=click.Choice(SCENARIOS), multiple=True)
@click.option("--drawing-count", default=3000, show_default=True)
@click.option("--viewer-count", default=30, show_default=True, help="Of the wall.")
@click.option("--sender-count", default=300, show_default=True)
@click.option("--send-count", default=3, show_default=True, type=click.IntRange(1, 9), help="Each.")
def main(
    scenarios: tuple[str, ...],
    drawing_count: int,
    viewer_count: int,
    sender_count: int,
    send_count: int,
) -> None:
    for scenario in scenarios or SCENARIOS:
        print(f"\n{scenario}", flush=True)
        match scenario:
            case "wall":
                one, many = (measure_wall(drawing_count, viewers) for viewers in (1, viewer_count))
                print(f"  ratio: CPU {many[0] / one[0]:.2f}, memory {many[1] / one[1]:.2f}")
            case "stress-test":
                for viewers, is_sending in ((1, False), (10, False), (10, True)):
                    measure_stress_test(drawing_count, viewers, is_sending)
            case "send":
                measure_sending(sender_count, send_count)


def measure_wall(drawing_count: int, viewer_count: int) -> tuple[float, float]:
    """Return the server's CPU seconds and peak megabytes while viewers open the wall together."""
    results, memory_samples = LoadResults(), []

    async def sample_memory(process: psutil.Process) -> None:
        while _count_outcomes(results) < viewer_count:
            memory_samples.append(process.memory_info().rss / 2**20)
            await asyncio.sleep(0.02)

    with serve_class(drawing_count) as server:
        process = psutil.Process(server.process.pid)
        start_cpu_seconds = _get_cpu_seconds(process)
        viewers = [
            _open_page(server.url, "classroom?tab=wall", f"{drawing_count:,} drawings", results)
            for _ in range(viewer_count)
        ]
        run_concurrently([sample_memory(process), *viewers], results)
        cpu_seconds = _get_cpu_seconds(process) - start_cpu_seconds
    print(
        f"  {viewer_count} on the wall: {cpu_seconds:.1f} CPU seconds, {max(memory_samples):.0f} MB"
        f"; {format_latencies(results.button_latencies)}; {format_errors(results)}"
    )
    return cpu_seconds, max(memory_samples)


def measure_stress_test(drawing_count: int, viewer_count: int, is_sending: bool) -> None:
    """Measure students who open the stress test on "Our class" one after another."""
    results, page = LoadResults(), "compare?dataset=class&tab=stress-test"
    images, labels = load_dataset("mnist").validation

    async def send_drawings() -> None:
        for index in count():
            if not is_sending or _count_outcomes(results) == viewer_count:
                return
            sender = User(f"sender {index // DRAWINGS_PER_WRITER}", is_teacher=False)
            await asyncio.to_thread(submit_drawing, sender, images[index], labels[index])
            await asyncio.sleep(SEND_INTERVAL_SECONDS)

    async def arrive(url: str, index: int) -> None:
        await asyncio.sleep(index * ARRIVAL_INTERVAL_SECONDS)
        await _open_page(url, page, "robustness-plot", results)

    with serve_class(drawing_count) as server:
        process = psutil.Process(server.process.pid)
        start_cpu_seconds = _get_cpu_seconds(process)
        viewers = [arrive(server.url, index) for index in range(viewer_count)]
        run_concurrently([send_drawings(), *viewers], results)
        cpu_seconds = _get_cpu_seconds(process) - start_cpu_seconds
    print(
        f"  {viewer_count} {'while someone sends' if is_sending else 'in a quiet class'}: "
        f"{cpu_seconds:.1f} CPU seconds; "
        f"{format_latencies(results.button_latencies)}; {format_errors(results)}"
    )


def measure_sending(student_count: int, send_count: int) -> None:
    """Measure students who join together, and then each send a drawing every few seconds."""
    results, barrier = LoadResults(), asyncio.Barrier(student_count)

    async def send_drawings(url: str, seed: int) -> None:
        rng, stroke_ids = random.Random(seed), count(1)
        async with connect_client(url, "classroom") as client:
            await asyncio.wait_for(barrier.wait(), TIMEOUT_SECONDS)
            for sent_count, digit in enumerate(digits, start=1):
                await asyncio.sleep(rng.uniform(*DRAWING_SECONDS))
                strokes = tuple(replace(stroke, id=next(stroke_ids)) for stroke in digit.strokes)
                client.set_strokes("class_canvas", strokes)
                results.button_latencies.append(await client.click_button("Send"))
                if f">{sent_count} sent<" not in client.html:
                    raise RuntimeError(f"A drawing was rejected: {client.html}")
                results.acknowledged_images.append(digit.expected_image.tobytes())

    digits = [prepare_digit(seed) for seed in range(send_count)]
    with serve_class(0) as server:
        run_concurrently(
            [send_drawings(server.url, seed) for seed in range(student_count)], results
        )
        latencies = format_latencies(results.button_latencies)
        print(f"  Send from {student_count} students: {latencies}")
        print(f"  {format_lost_drawings(results)}; {format_errors(results)}")


@contextmanager
def serve_class(drawing_count: int) -> Iterator[Any]:
    """Yield a server that has finished starting, for a class of `drawing_count` MNIST digits."""
    with use_temporary_data_directory() as data_directory:
        images, labels = load_dataset("mnist").test
        with get_drawing_database().begin_transaction() as (connection, version):
            for index in range(drawing_count):
                writer_index = index // DRAWINGS_PER_WRITER
                partition = assign_partition(writer_index % 4 == 2, index)
                row = f"writer {writer_index}", int(labels[index]), partition
                connection.execute(
                    "INSERT INTO drawings VALUES (NULL, ?, ?, ?, ?, 0, ?)",
                    [version.number, *row, images[index].tobytes()],
                )
            connection.execute("UPDATE classes SET added = ?", [drawing_count])
        with run_classroom_server(data_directory) as server:
            process = psutil.Process(server.process.pid)
            while process.cpu_percent(interval=0.5) > 2:  # the start-up's warm-up is running
                pass
            yield server


async def _open_page(url: str, page: str, expected_html: str, results: LoadResults) -> None:
    start_time = time.perf_counter()
    try:
        async with connect_client(url, page) as client:
            if client.errors or expected_html not in client.html:
                raise RuntimeError(f"{page} lacks {expected_html!r}: {client.errors}")
            seconds = time.perf_counter() - start_time
    except Exception as error:  # counted at once, because the background task waits for it
        results.errors.append(repr(error))
    else:
        results.button_latencies.append(seconds)


def _count_outcomes(results: LoadResults) -> int:
    return len(results.button_latencies) + len(results.errors)


def _get_cpu_seconds(process: psutil.Process) -> float:
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system


if __name__ == "__main__":
    main()
