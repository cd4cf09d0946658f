"""Control the app in Chromium through Playwright, for tests and benchmarks."""

import os
import shutil
from pathlib import Path

import numpy as np

from mnist_demo.datasets.synthetic.generation import generate_digit_paths
from mnist_demo.preprocessing.strokes import CANVAS_SIZE, fit_paths_to_canvas

DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
SIDEWAYS_PHONE = PHONE | {"viewport": {"width": 640, "height": 360}}
PREDICTED_LABEL_SELECTOR = ".st-key-verdict"
PROBABILITIES_SELECTOR = ".st-key-probabilities"
MAX_POINTS_PER_PATH = 24


def find_chromium(playwright):
    """Return the path of a Chromium executable, or None if there is none."""
    executable_names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    candidates = [
        os.environ.get("CHROMIUM"),
        *map(shutil.which, executable_names),
        playwright.chromium.executable_path,
    ]
    return next((path for path in candidates if path and Path(path).exists()), None)


def launch_chromium(playwright):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    return playwright.chromium.launch(executable_path=find_chromium(playwright), args=flags)


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def get_canvas(page):
    """Return the canvas locator, once the canvas has been resized to its container."""
    toolbar = page.locator(".dc-toolbar").first
    toolbar.wait_for(state="attached")
    page.wait_for_function(
        "toolbar => getComputedStyle(toolbar).display == 'none'", arg=toolbar.element_handle()
    )
    canvas = page.locator("canvas.upper-canvas").first
    canvas.scroll_into_view_if_needed()
    return canvas


def make_digit_paths(digit, size=0.7, center=(0.5, 0.5), seed=0):
    """Return stroke paths for `digit`, in fractions of the canvas's width and height."""
    paths = generate_digit_paths(digit, np.random.default_rng(seed))
    strokes = fit_paths_to_canvas(paths, size * CANVAS_SIZE, 18, center)
    return [stroke.points / CANVAS_SIZE for stroke in strokes]


def draw_paths(page, paths, touch=False, canvas=None, max_point_count=MAX_POINTS_PER_PATH):
    """Draw `paths`, given in fractions of the canvas, with mouse or touch events."""
    box = (canvas or get_canvas(page)).bounding_box()
    cdp_session = page.context.new_cdp_session(page) if touch else None
    for path in paths:
        point_count = min(len(path), max_point_count)
        indices = np.linspace(0, len(path) - 1, point_count).round().astype(int)
        points = np.asarray(path, float)[indices] * [box["width"], box["height"]]
        page_points = (points + np.array([box["x"], box["y"]])).tolist()
        if cdp_session:
            _draw_with_touch(cdp_session, page_points)
        else:
            _draw_with_mouse(page.mouse, page_points)


def wait_for_painted_pixel(page, position, value=255):
    """Wait until the canvas has the gray `value` at `position`, given in fractions of its size."""
    page.wait_for_function(
        """([canvas, [x, y], value]) => value == canvas.getContext("2d")
             .getImageData(x * canvas.width, y * canvas.height, 1, 1).data[0]""",
        arg=[page.locator("canvas.lower-canvas.dc-canvas").element_handle(), list(position), value],
    )


def has_horizontal_overflow(page):
    return page.evaluate(
        """[document.documentElement, document.querySelector('[data-testid=stMain]')]
           .some(element => element.scrollWidth > element.clientWidth + 1)"""
    )


def _draw_with_mouse(mouse, points):
    mouse.move(*points[0])
    mouse.down()
    for x, y in points[1:]:
        mouse.move(x, y)
    mouse.up()


def _draw_with_touch(cdp_session, points):
    for index, (x, y) in enumerate(points):
        event = {"type": "touchMove" if index else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        cdp_session.send("Input.dispatchTouchEvent", event)
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
