"""Draw against the plain app: launch time, latency and memory; and the live views' frame rates."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from playwright.sync_api import Browser

from benchmarks.baseline import prepare_plain_app, run_plain_app
from benchmarks.browser import (
    measure_pen_up_latencies,
    measure_pen_up_latency,
    measure_update_rate,
    open_chromium,
)
from benchmarks.environment import use_temporary_data_directory
from mnist_demo.models.presets import PRESETS
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import submit_run
from tests.helpers.browser import get_canvas
from tests.helpers.server import run_server, wait_until

LAUNCH_COUNT, STROKES_PER_LAUNCH = 3, 8
LIVE_PAGE_PATHS = {"Draw": "", "Number": "?tab=number", "Compare": "compare", "Inside": "inside"}


def measure_launch(
    browser: Browser, start_server: Callable[[], AbstractContextManager[Any]], is_plain: bool
) -> dict[str, list[float]]:
    page = browser.new_page()  # 1280x720
    start_time = time.perf_counter()
    with start_server() as server:
        page.goto(server.url)
        measure_pen_up_latency(page, 0)
        launch_seconds = time.perf_counter() - start_time
        latencies = measure_pen_up_latencies(page, STROKES_PER_LAUNCH, is_plain)
        megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
    page.close()
    return {
        "pen-up to bars, ms": latencies,
        "launch to first prediction, s": [launch_seconds],
        "server memory, MB": [megabytes],
    }


def measure_during_run(browser: Browser, data_directory: Path) -> tuple[float, float]:
    """Return the median latency in milliseconds, when idle and while a CNN trains."""
    with run_server(data_directory) as server:
        page = browser.new_page()
        page.goto(server.url)
        measure_pen_up_latency(page, 0)
        idle_ms = median(measure_pen_up_latencies(page, 2 * STROKES_PER_LAUNCH))
        recipe = PRESETS["cnn"].recipe.with_settings(steps=20_000)
        run = submit_run(RunConfig("cnn", recipe, ("mnist",)))
        page.get_by_role("link", name="Train").click()
        wait_until(run.read_history)
        page.get_by_role("link", name="Draw").click()
        page.wait_for_timeout(1000)
        busy_ms = median(measure_pen_up_latencies(page, 2 * STROKES_PER_LAUNCH))
        assert run.get_status().state == "running"
        page.close()
    return idle_ms, busy_ms


def measure_update_rates(browser: Browser, data_directory: Path) -> dict[str, float]:
    """Return the updates per second during one stroke, by page."""
    rates = {}
    with run_server(data_directory) as server:
        for page_name, path in LIVE_PAGE_PATHS.items():
            page = browser.new_page()
            page.goto(f"{server.url}/{path}")
            get_canvas(page)
            page.wait_for_timeout(2000)  # the rest of the page loads
            rates[page_name] = measure_update_rate(page)
            page.close()
    return rates


def main() -> None:
    prepare_plain_app()
    with open_chromium() as browser, use_temporary_data_directory() as data_directory:
        launches, plain_launches = [], []
        for _ in range(LAUNCH_COUNT):  # interleaved, so that both see the same machine load
            launches.append(measure_launch(browser, lambda: run_server(data_directory), False))
            plain_launches.append(measure_launch(browser, run_plain_app, True))
        for metric in launches[0]:
            actual, baseline = (
                median(value for launch in series for value in launch[metric])
                for series in (launches, plain_launches)
            )
            print(f"{metric:<30} {actual:7.1f}   plain {baseline:7.1f}   {baseline / actual:.1f}x")
        for page_name, rate in measure_update_rates(browser, data_directory).items():
            print(f"updates during a stroke on {page_name}: {rate:.0f} a second")
        idle_ms, busy_ms = measure_during_run(browser, data_directory)
        print(f"pen-up to bars: {idle_ms:.1f} ms idle, {busy_ms:.1f} ms during a run")


if __name__ == "__main__":
    main()
