"""Load tests of one server, on loopback: python -m benchmarks.classroom [--scenario NAME]"""

import asyncio
import io
import re
from collections import Counter
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import Page

from benchmarks.baseline import run_plain_app
from benchmarks.browser import measure_pen_up_latency, open_chromium
from benchmarks.environment import use_temporary_data_directory
from benchmarks.simulated_students import (
    PREPARED_DIGIT_COUNT,
    LoadResults,
    MeasurementWindow,
    Student,
    prepare_digit,
)
from benchmarks.streamlit_client import TIMEOUT_SECONDS, connect_client
from mnist_demo.classroom.deployment import CLASSROOM_ENV_VAR
from mnist_demo.datasets.drawing_database import get_drawing_database
from mnist_demo.models.presets import PRESETS
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import submit_run
from tests.helpers.browser import DESKTOP, PHONE, get_button, get_canvas
from tests.helpers.server import read_teacher_key, run_server, wait_until

SCENARIOS = ("lesson", "large-class", "photos", "memory", "crash")
HUMAN_STROKE_INTERVAL, NO_STROKE_INTERVAL = (1.0, 3.0), (0.0, 0.0)  # seconds
CONCURRENT_USER_COUNT = 4


@click.command()
@click.option("--scenario", "scenarios", type=click.Choice(SCENARIOS), multiple=True)
@click.option("--seconds", default=20, show_default=True, help="Duration of the drawing phase.")
@click.option("--student-count", default=30, show_default=True)
@click.option("--phone-count", default=2, show_default=True, help="Real browsers that draw.")
@click.option("--large-class-size", default=300, show_default=True)
@click.option("--stroke-count", default=10_000, show_default=True)
@click.option("--user-count", default=200, show_default=True)
def main(
    scenarios: tuple[str, ...],
    seconds: int,
    student_count: int,
    phone_count: int,
    large_class_size: int,
    stroke_count: int,
    user_count: int,
) -> None:
    for seed in range(PREPARED_DIGIT_COUNT):
        prepare_digit(seed)
    for scenario in scenarios or SCENARIOS:
        print(f"\n{scenario}", flush=True)
        with use_temporary_data_directory() as directory:
            match scenario:
                case "lesson":
                    measure_lesson(directory, student_count, phone_count, seconds)
                case "large-class":
                    measure_large_class(directory, large_class_size, seconds)
                case "photos":
                    measure_photos(directory, student_count)
                case "memory":
                    measure_memory(directory, stroke_count, user_count)
                case "crash":
                    measure_crash_recovery(directory, student_count)


def measure_lesson(
    data_directory: Path, student_count: int, phone_count: int, seconds: int
) -> None:
    """Measure students on Draw, with the wall open in a browser and a long run training."""
    results, plain_results = LoadResults(), LoadResults()
    with run_classroom_server(data_directory) as server, open_chromium() as browser:
        teacher_key = read_teacher_key(server)
        wall = browser.new_page(**DESKTOP)
        wall.goto(f"{server.url}/train?key={teacher_key}")  # which starts the worker
        run = submit_run(RunConfig("best-cnn", PRESETS["best-cnn"].recipe, ("mnist",)))
        wait_until(run.read_history, timeout=180)
        wall.goto(f"{server.url}/classroom")
        wall.get_by_text("Who reads us best?").wait_for()
        pages = [_open_draw_page(browser.new_page(**PHONE), server.url) for _ in range(phone_count)]

        window = MeasurementWindow(seconds, student_count)
        students = create_students(server.url, range(student_count), results)
        with ThreadPoolExecutor() as pool:
            sessions = [student.use_draw_page(window) for student in students]
            simulation = pool.submit(run_concurrently, sessions, results)
            phone_latencies = _draw_on_phones(pages, window)
            simulation.result()
        print(f"  mnist-demo, {student_count} students: {format_results(results)}")
        print(f"  in {phone_count} real browsers: {format_latencies(phone_latencies)}")
        summary = wall.locator(".summary-title").first.inner_text()
        print(f"  the wall shows {summary}; the run is {run.get_status().state}", flush=True)

    with run_plain_app() as server:
        window = MeasurementWindow(seconds, student_count)
        students = create_students(server.url, range(student_count), plain_results)
        sessions = [student.use_plain_app(window) for student in students]
        run_concurrently(sessions, plain_results)
    print(f"  plain app, with no wall or run: {format_results(plain_results)}")
    if results.stroke_latencies and plain_results.stroke_latencies:
        ratio = np.percentile(plain_results.stroke_latencies, 95) / np.percentile(
            results.stroke_latencies, 95
        )
        print(f"  at the 95th percentile the plain app takes {ratio:.1f} times as long")


def measure_large_class(data_directory: Path, student_count: int, seconds: int) -> None:
    """Measure students who draw and clear on Draw, and then draw and submit on Classroom."""
    with run_classroom_server(data_directory) as server:
        window, results = MeasurementWindow(seconds, student_count), LoadResults()
        students = create_students(server.url, range(student_count), results)
        sessions = [student.use_draw_page(window, submission_interval=0) for student in students]
        run_concurrently(sessions, results)
        print(f"  {student_count} students on Draw: {format_results(results)}")

        window, results = MeasurementWindow(seconds), LoadResults()  # all join within 3 seconds
        students = create_students(server.url, range(student_count), results)
        run_concurrently([student.use_classroom_page(window) for student in students], results)
        print(f"  Send on Classroom: {format_latencies(results.button_latencies)}")
        print(f"  {format_lost_drawings(results)}; {format_errors(results)}")


def measure_photos(data_directory: Path, photo_count: int) -> None:
    """Measure one student who draws while `photo_count` others each send a 12-megapixel photo."""
    results, photo_seconds, megabytes = LoadResults(), [], []
    window, photo = MeasurementWindow(10, photo_count + 1), _encode_phone_photo()

    async def send_photo(url: str) -> None:
        async with connect_client(url, "?tab=photo") as client:
            await window.wait_for_start()
            photo_seconds.append(await client.upload_file("photo_uploader_0", photo))
            if "Centered" not in client.html:
                results.errors.append("A photo received no prediction.")

    async def sample_memory(process: psutil.Process) -> None:
        while not window.has_ended():
            if window.has_started():
                megabytes.append(process.memory_info().rss / 1e6)
            await asyncio.sleep(0.02)

    env = {CLASSROOM_ENV_VAR: "1", "STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION": "false"}
    with run_server(data_directory, env=env) as server:
        [student] = create_students(server.url, [0], results, (0.1, 0.1))
        sessions = [send_photo(server.url) for _ in range(photo_count)]
        sessions += [student.use_draw_page(window, submission_interval=0)]
        run_concurrently([*sessions, sample_memory(psutil.Process(server.process.pid))], results)
    print(f"  {photo_count} photos of {len(photo) / 1e6:.1f} MB: {format_latencies(photo_seconds)}")
    print(f"  a pen meanwhile: {format_results(results)}")
    print(f"  its slowest stroke: {1000 * max(results.stroke_latencies):,.0f} ms")
    print(f"  server memory: {megabytes[0]:.0f} MB before, {max(megabytes):.0f} MB at the peak")


def measure_memory(data_directory: Path, stroke_count: int, user_count: int) -> None:
    results, megabytes = LoadResults(), []
    with run_classroom_server(data_directory) as server:
        process = psutil.Process(server.process.pid)
        for start in range(0, user_count, CONCURRENT_USER_COUNT):
            seeds = range(start, min(start + CONCURRENT_USER_COUNT, user_count))
            students = create_students(server.url, seeds, results, NO_STROKE_INTERVAL)
            sessions = [student.draw_and_leave(stroke_count // user_count) for student in students]
            run_concurrently(sessions, results)
            megabytes.append(process.memory_info().rss / 2**20)
        cpu_times = process.cpu_times()
    deciles = [megabytes[round(index)] for index in np.linspace(0, len(megabytes) - 1, 11)]
    print(f"  {user_count} users: {format_results(results)}")
    print("  server MB after each tenth of the users:", *(f"{size:.0f}" for size in deciles))
    cpu_ms = 1000 * (cpu_times.user + cpu_times.system) / max(len(results.stroke_latencies), 1)
    print(f"  server CPU per stroke, including start-up and page loads: {cpu_ms:.1f} ms")


def measure_crash_recovery(data_directory: Path, student_count: int) -> None:
    """Kill the server while students submit at full rate, and count the lost drawings."""
    results = LoadResults()

    async def kill_server(server: Any, window: MeasurementWindow) -> None:
        while len(results.acknowledged_images) < 5 * student_count and not window.has_ended():
            await asyncio.sleep(0.01)
        server.process.kill()

    async def check_wall(url: str) -> None:
        async with connect_client(url, "classroom?tab=wall") as client:
            results.errors += client.errors
            visible_count = re.findall(r"([\d,]+) drawing", client.html)[0]
            flagged_count = len(get_drawing_database().read_current_snapshot().flagged_drawings)
            print(f"  after a restart the wall has {visible_count}, and {flagged_count} flagged")

    with run_classroom_server(data_directory) as server:
        window = MeasurementWindow(60)
        students = create_students(server.url, range(student_count), results, NO_STROKE_INTERVAL)
        sessions = [student.use_classroom_page(window, expect_crash=True) for student in students]
        run_concurrently([*sessions, kill_server(server, window)], results)
    with run_classroom_server(data_directory) as server:
        run_concurrently([check_wall(server.url)], results)
    print(f"  {format_lost_drawings(results)}; {format_errors(results)}")


def run_classroom_server(data_directory: Path) -> Any:
    """Start in classroom mode, so that users are students, but listen on loopback only."""
    return run_server(data_directory, env={CLASSROOM_ENV_VAR: "1"})


def create_students(
    url: str,
    seeds: Iterable[int],
    results: LoadResults,
    stroke_interval: tuple[float, float] = HUMAN_STROKE_INTERVAL,
) -> list[Student]:
    return [Student(url, seed, results, stroke_interval) for seed in seeds]


def run_concurrently(sessions: Iterable[Coroutine[Any, Any, None]], results: LoadResults) -> None:
    async def gather_sessions() -> list[Any]:
        return await asyncio.gather(*sessions, return_exceptions=True)

    results.errors += [repr(error) for error in asyncio.run(gather_sessions()) if error]


def format_latencies(seconds: list[float]) -> str:
    if not seconds:
        return "no measurements"
    median, p95 = 1000 * np.percentile(seconds, [50, 95])
    return f"median {median:,.0f} ms, 95% within {p95:,.0f} ms, of {len(seconds):,}"


def format_errors(results: LoadResults) -> str:
    first_error = f", first {results.errors[0]}" if results.errors else ""
    return f"{len(results.errors)} errors{first_error}"


def format_results(results: LoadResults) -> str:
    frames_per_stroke = results.mid_stroke_frame_count / max(len(results.stroke_latencies), 1)
    return (
        f"{format_latencies(results.stroke_latencies)}; {frames_per_stroke:.1f} updates during "
        f"each stroke; {format_errors(results)}"
    )


def format_lost_drawings(results: LoadResults) -> str:
    drawings = get_drawing_database().read_current_snapshot().drawings
    stored = Counter(drawing.pixels for drawing in drawings)
    acknowledged = Counter(results.acknowledged_images)
    lost_count = (acknowledged - stored).total()
    return f"{acknowledged.total():,} acknowledged, {stored.total():,} stored, {lost_count} lost"


def _encode_phone_photo() -> bytes:
    digit = Image.fromarray(np.pad(prepare_digit(0).expected_image, ((16, 16), (26, 26))))
    foreground = np.asarray(digit.resize((4000, 3000), Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).integers(16, size=foreground.shape, dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(200 - foreground // 2 + noise).convert("RGB").save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def _open_draw_page(page: Page, url: str) -> Page:
    page.goto(url)
    get_canvas(page)
    return page


def _draw_on_phones(pages: list[Page], window: MeasurementWindow) -> list[float]:
    wait_until(window.has_started, timeout=2 * TIMEOUT_SECONDS)
    latencies: list[float] = []
    while pages and not window.has_ended():
        page = pages[len(latencies) % len(pages)]
        latencies.append(measure_pen_up_latency(page, len(latencies), touch=True) / 1000)
        page.wait_for_timeout(700)
        get_button(page, "Clear").click()
        page.wait_for_timeout(700)
    return latencies


if __name__ == "__main__":
    main()
