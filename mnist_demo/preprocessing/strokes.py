"""Rasterize strokes from the canvas or a pen trajectory file, and normalize them to 28x28."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mnist_demo.array_types import FloatArray, Framing, ImageArray
from mnist_demo.preprocessing.connected_components import (
    find_bounding_box,
    get_box_size,
    remove_stray_components,
)
from mnist_demo.preprocessing.normalization import (
    NoForegroundError,
    NormalizedImage,
    PreprocessingStep,
    crop_and_center,
)

CANVAS_SIZE = 280  # ten canvas pixels per input pixel
MAX_STROKE_WIDTH_FRACTION = 0.15  # of the digit's size; wider strokes fill the loops of 6, 8 and 9
FRACTION_BITS = 4  # OpenCV takes subpixel coordinates as fixed-point integers
MAX_COORDINATE = 30_000  # pixels; larger values overflow in OpenCV


class Stroke(NamedTuple):
    """A polyline drawn with a round brush."""

    points: FloatArray  # (point_count, 2): x and y in canvas pixels, y pointing down
    width: float
    is_eraser: bool = False


def render_strokes(
    strokes: Sequence[Stroke], size: tuple[int, int] = (CANVAS_SIZE, CANVAS_SIZE)
) -> ImageArray:
    """Rasterize `strokes`, bright on black, into an image of `size`, given as (width, height)."""
    image = np.zeros(size[::-1], np.uint8)
    for points, width, is_eraser in strokes:
        # A polyline needs two points, so the first is repeated for the sake of a dot.
        path = np.concatenate([points[:1], points]).clip(-MAX_COORDINATE, MAX_COORDINATE)
        fixed_point_path = (path * 2**FRACTION_BITS).astype(np.int32)
        thickness = max(1, 2 * int(width / 2 - 0.01))  # OpenCV draws one pixel more than this
        color = 0 if is_eraser else 255
        cv2.polylines(image, [fixed_point_path], False, color, thickness, shift=FRACTION_BITS)
    return image


def preprocess_strokes(strokes: Sequence[Stroke], framing: Framing) -> NormalizedImage:
    """Convert a drawing to a model's input. The first step is the rasterized drawing.

    Args:
        strokes: The strokes in drawing order, in canvas coordinates.
        framing: "digit" for MNIST's layout, or "object" for Fashion-MNIST's.

    Raises:
        NoForegroundError: The canvas is blank, contains only a dot, or is almost entirely filled.

    Example:
        stroke = Stroke(np.array([[140, 40], [140, 240]], np.float32), width=18)
        image = preprocess_strokes([stroke], "digit").image  # shape (28, 28)
    """
    canvas = render_strokes(strokes)
    if not canvas.any():
        raise NoForegroundError("The canvas is blank.")
    foreground = remove_stray_components(canvas)
    size = get_box_size(find_bounding_box(foreground))
    stroke_widths = [stroke.width for stroke in strokes if not stroke.is_eraser]
    if size < min(stroke_widths) + 6:
        raise NoForegroundError("That is only a dot so far: keep drawing.")
    steps = [PreprocessingStep("Your drawing", canvas)]
    if framing == "digit":
        if np.count_nonzero(canvas) > 0.8 * canvas.size:
            raise NoForegroundError("The canvas is painted over: clear it and draw a digit.")
        # Unlike a photo, strokes can be rendered again at a smaller width. That also reduces the
        # digit's size, which includes the stroke width.
        path_size = max(size - max(stroke_widths), size / 2)
        max_width = path_size * MAX_STROKE_WIDTH_FRACTION / (1 - MAX_STROKE_WIDTH_FRACTION)
        if max(stroke_widths) > max_width:
            thinned = render_strokes(_clamp_stroke_widths(strokes, max_width)) & foreground
            if thinned.any():
                foreground = remove_stray_components(thinned)
                steps.append(PreprocessingStep("Thick pen thinned", foreground))
    normalized = crop_and_center(foreground, framing)
    return NormalizedImage(normalized.image, (*steps, *normalized.steps))


def _clamp_stroke_widths(strokes: Sequence[Stroke], max_width: float) -> list[Stroke]:
    return [
        stroke if stroke.is_eraser else stroke._replace(width=min(stroke.width, max_width))
        for stroke in strokes
    ]


def fit_paths_to_canvas(
    paths: Sequence[np.ndarray],
    size: float,
    stroke_width: float,
    position: tuple[float, float] = (0.5, 0.5),
) -> list[Stroke]:
    """Scale and translate `paths` to strokes in canvas coordinates.

    Args:
        paths: Arrays of shape (point_count, 2), in any unit.
        size: The longer side of the paths' bounding box after scaling, in canvas pixels.
        stroke_width: The width of every stroke, in canvas pixels.
        position: The x and y offsets as fractions of the unused space; (0.5, 0.5) is centered.
    """
    points = np.concatenate(paths)
    origin, extent = points.min(axis=0), np.ptp(points, axis=0)
    scale = size / max(extent.max(), 1e-6)
    offset = stroke_width / 2 + np.multiply(position, CANVAS_SIZE - stroke_width - extent * scale)
    return [
        Stroke(((path - origin) * scale + offset).astype(np.float32), stroke_width)
        for path in paths
    ]
