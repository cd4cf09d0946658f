"""Record docs/demo.gif, the README's animation: on the Inside page, a 3 is turned into an 8."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page

from benchmarks.browser import open_chromium
from benchmarks.environment import use_temporary_data_directory
from tests.helpers.browser import DESKTOP, get_canvas
from tests.helpers.server import ROOT, run_server

PAGE_PATH = "inside?model=tiny-mlp"
ANIMATION_SIZE = (960, 540)
POINTS_PER_FRAME = 2
FRAME_MS, PAUSE_MS = 90, 1600
RENDER_WAIT_MS = 200  # for the server's response to the last point


def make_arc(center_y: float, radius: float, start_degrees: int, end_degrees: int) -> np.ndarray:
    """Return points on an ellipse, in canvas fractions. Angles run clockwise from the top."""
    angles = np.radians(np.arange(start_degrees, end_degrees + 1, 14))
    return np.column_stack(
        [0.5 + 1.1 * radius * np.sin(angles), center_y - radius * np.cos(angles)]
    )


def record_stroke(page: Page, path: np.ndarray) -> list[Image.Image]:
    """Draw `path`, and return screenshots from during the stroke and one from after it."""
    box, frames = get_canvas(page).bounding_box(), []

    def capture_frame() -> None:
        page.wait_for_timeout(RENDER_WAIT_MS)
        screenshot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        frames.append(screenshot.resize(ANIMATION_SIZE, Image.Resampling.LANCZOS))

    for index, (x, y) in enumerate(path.tolist()):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            page.mouse.down()
        elif index % POINTS_PER_FRAME == 0:
            capture_frame()
    page.mouse.up()
    page.wait_for_timeout(5 * RENDER_WAIT_MS)
    capture_frame()
    return frames


def main(data_directory: Path) -> None:
    three = np.concatenate([make_arc(0.31, 0.17, -50, 190), make_arc(0.67, 0.19, -10, 230)])
    left_side = np.concatenate([make_arc(0.67, 0.19, 230, 360), make_arc(0.31, 0.17, 180, 320)])
    with open_chromium() as browser, run_server(data_directory) as server:
        page = browser.new_page(**DESKTOP)
        page.goto(f"{server.url}/{PAGE_PATH}")
        page.locator(".probability-bars").wait_for()
        three_frames, eight_frames = record_stroke(page, three), record_stroke(page, left_side)
    # Start on the finished 3, for viewers that show only the first frame.
    frames = [three_frames[-1], *eight_frames, *three_frames[:-1]]
    durations = [FRAME_MS] * len(frames)
    durations[0] = durations[len(eight_frames)] = PAUSE_MS
    # With one palette and no dithering, unchanged pixels are not stored again.
    palette = eight_frames[-1].quantize(64, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        ROOT / "docs/demo.gif", save_all=True, append_images=rest, duration=durations, loop=0
    )


if __name__ == "__main__":
    with use_temporary_data_directory() as directory:
        main(directory)
