"""Timing inside Chromium, which excludes the driver's own latency."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from tests.helpers.browser import (
    PROBABILITIES_SELECTOR,
    draw_paths,
    get_canvas,
    launch_chromium,
    make_digit_paths,
)

SINGLE_STROKE_DIGITS = (2, 3, 6, 0, 8)

# Resolves to the milliseconds from pen-up to the final result: the bars differ from those at
# pen-down, and the page no longer marks the prediction as that of an unfinished stroke.
_OBSERVE_BARS_SCRIPT = """selector => {
  const getState = () => document.querySelector(".prediction-details[aria-busy=true]") ? "" :
    [...document.querySelectorAll(`${selector} .role-mark path`)]
      .map(bar => bar.getAttribute("d")).join();
  const initialState = getState();
  window.barsChanged = new Promise(resolve => addEventListener("pointerup", () => {
    const startTime = performance.now();
    let previousState = initialState, timer;
    const observer = new MutationObserver(() => {
      const state = getState(), latency = performance.now() - startTime;
      if (!state || state == previousState) return;
      previousState = state;
      clearTimeout(timer);
      timer = setTimeout(() => (observer.disconnect(), resolve(latency)), 150);
    });
    observer.observe(document.body, {subtree: true, childList: true, attributes: true});
  }, {once: true, capture: true}));
}"""

# Counts the animation frames in which a live slot changed, while the pen is down.
_COUNT_UPDATES_SCRIPT = """() => {
  let hasChanged = false;
  new MutationObserver(records => hasChanged ||= records.some(({target}) =>
    (target.closest ? target : target.parentElement)?.closest("[data-live-slot]"))
  ).observe(document.body, {subtree: true, childList: true, attributes: true});
  window.updateRate = new Promise(resolve => addEventListener("pointerdown", () => {
    const startTime = performance.now();
    let updateCount = 0;
    (function countUpdate() {
      updateCount += hasChanged;
      hasChanged = false;
      requestAnimationFrame(countUpdate);
    })();
    addEventListener("pointerup",
      () => resolve(1000 * updateCount / (performance.now() - startTime)), true);
  }, {once: true, capture: true}));
}"""


@contextmanager
def open_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


def measure_pen_up_latency(page: Page, seed: int, touch: bool = False) -> float:
    """Draw one stroke, and return the milliseconds from pen-up until the bars are final."""
    canvas = page.locator("canvas.upper-canvas")
    canvas.wait_for(timeout=60_000)
    page.evaluate(_OBSERVE_BARS_SCRIPT, PROBABILITIES_SELECTOR)
    digit = SINGLE_STROKE_DIGITS[seed % len(SINGLE_STROKE_DIGITS)]
    draw_paths(page, make_digit_paths(digit, seed=seed)[:1], touch, canvas)
    timeout = "new Promise((_, reject) => setTimeout(reject, 30000))"
    return float(page.evaluate(f"Promise.race([barsChanged, {timeout}])"))


def measure_pen_up_latencies(page: Page, stroke_count: int, is_plain: bool = False) -> list[float]:
    latencies = []
    for seed in range(stroke_count):
        if is_plain:
            page.locator(".dc-toolbar button").last.dispatch_event("click")
        else:
            page.get_by_role("button", name="Clear").click()
        page.wait_for_timeout(1500 if is_plain else 400)
        latencies.append(measure_pen_up_latency(page, seed))
        page.wait_for_timeout(200)
    return latencies


def measure_update_rate(page: Page, point_count: int = 150) -> float:
    """Draw one long stroke, a point per animation frame, and return the updates per second."""
    canvas = get_canvas(page)
    page.evaluate(_COUNT_UPDATES_SCRIPT)
    angles, radii = np.linspace(0, 4 * np.pi, point_count), np.linspace(0.15, 0.4, point_count)
    spiral = 0.5 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    draw_paths(page, [spiral], canvas=canvas, max_point_count=point_count)
    return float(page.evaluate("updateRate"))
