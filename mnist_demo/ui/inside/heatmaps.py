"""Heatmaps of weights and activations, shared by the tabs of the Inside page."""

import base64
import io
import math
from string.templatelib import Template

import numpy as np
from PIL import Image

from mnist_demo.array_types import FloatArray
from mnist_demo.ui.components.colors import (
    NEGATIVE_COLOR,
    POSITIVE_COLOR,
    apply_diverging_colormap,
)
from mnist_demo.ui.inside.controls import Picker

# A PNG with a palette has a third of the bytes, which matters at 20 frames a second.
_LEVEL_COUNT = 31  # on each side of zero
_PALETTE = apply_diverging_colormap(np.linspace(-1, 1, 2 * _LEVEL_COUNT + 1, dtype=np.float32))
_TRANSPARENT_INDEX = len(_PALETTE)


def encode_heatmap(values: FloatArray) -> str:
    """Return a PNG data URL of a 2D array of values in [-1, 1]. NaN is transparent."""
    indices = np.rint((values.clip(-1, 1) + 1) * _LEVEL_COUNT)
    image = Image.fromarray(np.where(np.isnan(indices), _TRANSPARENT_INDEX, indices).astype("u1"))
    image.putpalette(_PALETTE.tobytes() + bytes(3))
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1, transparency=_TRANSPARENT_INDEX)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def encode_svg(content: str, width: int, height: int) -> str:
    """Return a data URL of an SVG that stretches to its element, since st.html drops inline SVG."""
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" fill="none" '
        f'preserveAspectRatio="none">{content}</svg>'
    )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def render_heatmap(values: FloatArray, description: str = "") -> Template:
    """Render a 2D array of values in [-1, 1], with `description` as its alt text."""
    return t'<img class="heatmap" src="{encode_heatmap(values)}" alt="{description}">'


def render_heatmap_grid(
    feature_maps: FloatArray, column_count: int, picker: Picker | None = None
) -> Template:
    """Render `feature_maps`, of shape (count, height, width), as one image.

    A CSS mask displays 1x1 maps as circles.
    """
    are_circles = feature_maps[0].size == 1
    if not are_circles:  # a transparent border, which is thin once small maps are enlarged
        factor = math.ceil(12 / feature_maps.shape[-1])
        enlarged = feature_maps.repeat(factor, axis=1).repeat(factor, axis=2)
        feature_maps = np.pad(enlarged, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    map_count, height, width = feature_maps.shape
    row_count = math.ceil(map_count / column_count)
    cells = np.full((row_count * column_count, height, width), np.nan, np.float32)
    cells[:map_count] = feature_maps
    grid = cells.reshape(row_count, column_count, height, width).swapaxes(1, 2)
    url = encode_heatmap(grid.reshape(row_count * height, column_count * width))
    attributes = picker.render_attributes(map_count, column_count) if picker else t""
    outline = t""
    if picker and picker.selected is not None:
        row, column = divmod(picker.selected, column_count)
        outline = t'<u style="--row:{row}; --column:{column}"></u>'
    return (
        t'<div class="heatmap-grid {"circles" if are_circles else ""}" '
        t'style="--columns:{column_count}; --rows:{row_count}" {attributes}>'
        t'<img src="{url}" alt="">{outline}</div>'
    )


def render_color_legend(positive_label: str, negative_label: str) -> Template:
    """Render the legend of the diverging colormap."""
    entries = [
        t'<span><i style="border-top:0.7em solid {color}"></i>{label}</span>'
        for color, label in ((POSITIVE_COLOR, positive_label), (NEGATIVE_COLOR, negative_label))
    ]
    return t'<div class="legend">{entries}</div>'


def render_caption(text: str) -> Template:
    """Render the sentence under a live panel, which unlike `st.caption` changes with it."""
    return t'<p class="panel-caption">{text}</p>'


def to_feature_maps(activations: FloatArray) -> FloatArray:
    """Reshape a layer's activations to (count, height, width). A dense unit becomes a 1x1 map."""
    if activations.ndim == 3:
        return np.moveaxis(activations, -1, 0)
    return activations.reshape(-1, 1, 1)


def normalize_by_quantile(values: FloatArray) -> FloatArray:
    """Divide `values` by the 0.97 quantile of their nonzero magnitudes.

    With the maximum as the divisor, a few outliers would leave all other values close to zero.
    """
    magnitudes = np.abs(values[values != 0])
    if not len(magnitudes):
        return values
    rank = round(0.97 * (len(magnitudes) - 1))
    return values / np.partition(magnitudes, rank)[rank]


def format_signed(value: float, decimals: int = 1) -> str:
    """Format `value` with a plus sign or a Unicode minus sign."""
    return f"{value:+z.{decimals}f}".replace("-", "−")
