"""Latency in Chromium: each page's first view and clicks, Draw during slow jobs, and Train."""

import time
from statistics import median

import numpy as np
from playwright.sync_api import Browser, Locator, Page

from benchmarks.browser import measure_pen_up_latencies, measure_pen_up_latency, open_chromium
from benchmarks.environment import use_temporary_data_directory
from mnist_demo.datasets.registry import load_dataset, save_dataset
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.registry import DEFAULT_MODEL_NAME, load_history
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import get_training_lock, submit_run
from mnist_demo.utils.storage import generate_id
from tests.helpers.factories import copy_model
from tests.helpers.server import run_server

# waitUntilIdle() gives the time from the last click, or from navigation, to the last DOM change.
_OBSERVE_DOM_SCRIPT = """
let clickTime = 0, changeTime = 0;
addEventListener("pointerdown", () => (clickTime = changeTime = performance.now()), true);
new MutationObserver(() => (changeTime = performance.now())).observe(document, {
  subtree: true, childList: true, characterData: true, attributeFilter: ["d", "src"]});
window.waitUntilIdle = async () => {
  const isBusy = () => !document.querySelector("[data-test-script-state=notRunning] .heading")
    || document.querySelector("[data-testid=stSpinner], [data-testid=stProgress]");
  while (isBusy() || performance.now() - changeTime < 700)
    await new Promise(resolve => setTimeout(resolve, 50));
  return changeTime - clickTime;
};
"""
_RECORD_TICKS_SCRIPT = """
window.ticks = [];
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) {
  ticks.push({sendTime: performance.now(), ms: 0, bytes: 0});
  this.isObserved ??= this.addEventListener("message", ({data}) => {
    ticks.at(-1).ms = performance.now() - ticks.at(-1).sendTime;
    ticks.at(-1).bytes += data.byteLength;
  }) ?? true;
  return send.call(this, data);
};
"""
CLICK_TARGETS = {  # page: (tab, selector)
    "dataset": [("Images", ".grid button >> nth=12")],
    "compare": [
        ("Side by side", ".grid button >> nth=3"),
        ("Mistakes", ".st-key-confusion_matrix button:enabled >> nth=35"),
        ("Stress test", "[data-testid=stSlider] >> nth=1"),
    ],
    "inside": [("Network", "text=Another image")],
}
SHARED_JOBS = {  # computed once for all users: (URL path, the labels to click to start it)
    "stress test": ("compare?models=", ["Stress test"]),
    "map": ("dataset?model=", ["Map", "As the model sees them"]),
    "look-alikes": ("inside?model=", ["Look-alikes"]),
}
STROKE_COUNT = 12


def open_page(browser: Browser, url: str) -> Page:
    page = browser.new_page()
    page.add_init_script(_OBSERVE_DOM_SCRIPT)
    page.goto(url)
    wait_until_idle(page)
    return page


def wait_until_idle(page: Page) -> int:
    return round(page.evaluate("waitUntilIdle()"))


def get_tab(page: Page, name: str) -> Locator:
    return page.get_by_role("tab", name=name, exact=True)


def time_click(page: Page, target: Locator) -> int:
    target.click(force=True)
    return wait_until_idle(page)


def time_pages(browser: Browser, url: str) -> None:
    page = open_page(browser, url)  # fills the browser's cache with Streamlit's scripts
    for page_name in ("dataset", "train", "compare", "inside", "classroom"):
        page.goto(f"{url}/{page_name}")
        print(f"{page_name}: first view {wait_until_idle(page)} ms")
        tab_names = page.get_by_role("tab").all_inner_texts()
        latencies: dict[str, list[int]] = {name: [] for name in tab_names}
        for name in [*tab_names[1:], *tab_names[:1]] * 2:
            latencies[name].append(time_click(page, get_tab(page, name)))
        for name, (first_ms, second_ms) in latencies.items():
            print(f"  tab {name}: {first_ms} ms, and again {second_ms} ms")
        for name, selector in CLICK_TARGETS.get(page_name, []):
            time_click(page, get_tab(page, name))
            print(f"  a click in {name}: {time_click(page, page.locator(selector))} ms", flush=True)
    page.close()


def time_draw_during_jobs(browser: Browser, url: str) -> None:
    """Draw while another user waits for a job. A new copy of a model has no cached results."""
    draw_page = open_page(browser, url)
    measure_pen_up_latency(draw_page, 0)
    idle_ms = median(measure_pen_up_latencies(draw_page, STROKE_COUNT))
    print(f"Pen-up to bars on Draw: {idle_ms:.0f} ms when idle")
    for job_name, (url_path, labels) in SHARED_JOBS.items():
        latencies: list[float] = []
        for _ in range(STROKE_COUNT):
            model_name = copy_model(DEFAULT_MODEL_NAME, f"copy-{generate_id()}").name
            job_page = open_page(browser, f"{url}/{url_path}{model_name}")
            for label in labels:
                wait_until_idle(job_page)
                job_page.get_by_text(label, exact=True).click()
            while True:
                [latency] = measure_pen_up_latencies(draw_page, 1)
                if not job_page.locator("[data-test-script-state=running]").count():
                    break  # the job may have ended before this stroke did
                latencies.append(latency)
            job_page.close()
            if len(latencies) >= STROKE_COUNT:
                break
        if latencies:
            print(f"  during the {job_name}: {median(latencies):.0f} ms, max {max(latencies):.0f}")
    draw_page.close()


def time_large_datasets(browser: Browser, url: str) -> None:
    mnist, page = load_dataset("mnist"), open_page(browser, f"{url}/dataset")
    fractions = {"train": 0.8, "validation": 0.1, "test": 0.1}
    for image_count in (42_000, 420_000):
        splits = {
            name: mnist.get_split(name).take(
                np.arange(int(image_count * fraction)) % mnist.split_sizes[name]
            )
            for name, fraction in fractions.items()
        }
        save_dataset(f"rows-{image_count}", mnist.classes, splits, "digit")
        page.goto(f"{url}/dataset?dataset=rows-{image_count}")
        print(f"An imported dataset of {image_count:,}: first view {wait_until_idle(page)} ms")
        for description, target in (
            ("an image", page.locator(".grid button").nth(12)),
            ("Shuffle", page.get_by_role("button", name="Shuffle")),
            ("tab Classes", get_tab(page, "Classes")),
        ):
            print(f"  {description}: {time_click(page, target)} ms", flush=True)
    page.close()


def time_first_history_point(browser: Browser, url: str) -> None:
    page, durations = browser.new_page(), []
    page.goto(f"{url}/train")
    for _ in range(4):
        page.get_by_text("on the test set").wait_for(timeout=90_000)
        page.wait_for_timeout(1000)
        start_time = time.perf_counter()
        page.get_by_role("button", name="Train", exact=True).click()
        # The progress text and the charts are updated in the same tick.
        page.wait_for_function(r"/step [\d,]+ of/.test(document.body.innerText)", timeout=90_000)
        durations.append(time.perf_counter() - start_time)
    cold_seconds, *warm_seconds = durations
    print(f"Train to first point: {median(warm_seconds):.2f} s; cold worker {cold_seconds:.1f} s")
    page.close()


def time_chart_ticks(browser: Browser, url: str) -> None:
    """Replay the bundled softmax run, so that no training competes with the page."""
    for step in (550, 50_000):
        with get_training_lock():
            run = submit_run(RunConfig("softmax", PRESETS["softmax"].recipe, ("mnist",)))
            for point in load_history("softmax"):
                if point.step <= step:
                    run.append_history_point(point)
            with run.claim():
                print(f"a chart tick at step {step:,}: {_measure_tick(browser, url)}")


def _measure_tick(browser: Browser, url: str) -> str:
    page = browser.new_page()
    page.add_init_script(_RECORD_TICKS_SCRIPT)
    page.goto(f"{url}/train")
    page.wait_for_function("ticks.length > 40", timeout=60_000)
    ticks = page.evaluate("ticks.slice(10, 40)")
    page.close()
    milliseconds, byte_count = (median(tick[name] for tick in ticks) for name in ("ms", "bytes"))
    return f"{milliseconds:.0f} ms, {byte_count / 1000:.0f} kB"


def main() -> None:
    with open_chromium() as browser:
        for model_count in (0, 50):
            with use_temporary_data_directory() as data_directory:
                for index in range(model_count):
                    copy_model("fast-cnn", f"saved-{index}")
                print(f"With {model_count} saved models, on a new server with nothing cached")
                with run_server(data_directory) as server:
                    time_pages(browser, server.url)
        with use_temporary_data_directory() as data_directory, run_server(data_directory) as server:
            time_draw_during_jobs(browser, server.url)
            time_large_datasets(browser, server.url)
            time_first_history_point(browser, server.url)
            time_chart_ticks(browser, server.url)


if __name__ == "__main__":
    main()
