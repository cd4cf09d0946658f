"""The diagram of a network: columns of units, the connections between them, and the bars.

Every column divides the diagram's height evenly among its rows. So a unit's position is a
fraction of the diagram's size, and one stretched SVG connects the units on any screen.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from string.templatelib import Template
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from mnist_demo.analysis.interpretability import normalize_max_abs
from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.ui.components.colors import NEGATIVE_COLOR, POSITIVE_COLOR
from mnist_demo.ui.components.gallery import encode_data_url
from mnist_demo.ui.inside.controls import Picker
from mnist_demo.ui.inside.heatmaps import encode_heatmap, encode_svg, render_heatmap_grid

MAX_SINGLE_COLUMN_UNITS = 20
# The approximate size of the diagram on a laptop, in pixels. Other screens scale it.
WIDTH, HEIGHT = 720, 420
_INPUT_WIDTH, _MIN_GAP, _CONNECTION_GAP = 84, 6, 56
_MAX_LINES, _MAX_FAINT_LINES = 32, 400  # of each sign, between two columns
_STRENGTH_LEVELS = 5
_MAX_HORIZONTAL_TITLES = 10


class Column(NamedTuple):
    """One column of the diagram.

    Attributes:
        maps: Values in [-1, 1], of shape (count, height, width). A neuron is a 1x1 map.
        column_count: The number of maps in each row.
        width: In the pixels of `WIDTH`.
        connections: The lines from the previous column, as (previous count, count), or None.
        weights: If given, the connections that are not drawn bright are drawn faintly from these.
    """

    title: str
    subtitle: str
    tooltip: str
    maps: FloatArray
    column_count: int
    width: float
    picker: Picker | None = None
    connections: FloatArray | None = None
    weights: FloatArray | None = None
    css_class: str = ""


class Output(NamedTuple):
    """The last column, with one bar for each of `class_count` classes."""

    title: str
    subtitle: str
    tooltip: str
    bars: Template | Markup
    class_count: int
    picker: Picker | None = None
    connections: FloatArray | None = None
    weights: FloatArray | None = None


def get_neuron_layout(unit_count: int) -> tuple[int, float]:
    """Return the number of columns and the width for a layer of `unit_count` circles."""
    if unit_count <= MAX_SINGLE_COLUMN_UNITS:
        return 1, 24
    column_count = math.ceil(math.sqrt(unit_count / 7))
    return column_count, column_count * min(22, HEIGHT / math.ceil(unit_count / column_count))


def render_diagram(image: ImageArray, columns: Sequence[Column], output: Output) -> Template:
    """Render `image`, then `columns`, then `output`, with the connections that they specify."""
    widths = [_INPUT_WIDTH, *(column.width for column in columns)]
    targets: list[Column | Output] = [*columns, output]
    gaps = np.array(
        [_MIN_GAP if target.connections is None else _CONNECTION_GAP for target in targets]
    )
    gaps = gaps * max((WIDTH - sum(widths)) / gaps.sum(), 1)
    # The left and right edge of each column, as fractions of the total width.
    edges = np.array([0, *accumulate(np.column_stack([widths, gaps]).ravel())])
    edges /= edges[-1]
    spans = [*zip(edges[:-1:2], edges[1::2], strict=True), (1.0, 1.0)]

    grids = [(1, 1), *((len(column.maps), column.column_count) for column in columns)]
    grids.append((output.class_count, 1))
    centers = [_get_centers(span, *grid) for span, grid in zip(spans, grids, strict=True)]
    lines = _render_connections(targets, centers)

    pixels = t'<img class="heatmap" src="{encode_data_url(image)}" alt="The image">'
    header = _render_header("Pixels", "28×28", "784 numbers: all that the network is given.")
    sections = [_render_section(spans[0], header, pixels)]
    sections += [
        _render_section(span, _render_header(*column[:3]), _render_maps(column), column.css_class)
        for span, column in zip(spans[1:], columns, strict=False)
    ]
    css_class = "vertical-titles" if len(columns) > _MAX_HORIZONTAL_TITLES else ""
    attributes = output.picker.render_attributes(output.class_count, 1) if output.picker else t""
    return (
        t'<div class="dark-panel network {css_class}">'
        t'<div class="layers">{lines}{sections}</div>'
        t'<section class="output">{_render_header(*output[:3])}'
        t"<div {attributes}>{output.bars}</div></section></div>"
    )


def _render_header(title: str, subtitle: str, tooltip: str) -> Template:
    return t'<header><abbr title="{tooltip}">{title}</abbr><small>{subtitle}</small></header>'


def _render_section(
    span: tuple[float, float], header: Template, body: Template, css_class: str = ""
) -> Template:
    left, right = span
    style = f"left:{left:.2%}; width:{right - left:.2%}"
    return t'<section class="{css_class}" style="{style}">{header}<div>{body}</div></section>'


def _render_maps(column: Column) -> Template:
    map_count, height, width = column.maps.shape
    if height == width == 1:
        return render_heatmap_grid(column.maps, column.column_count, column.picker)
    # Each map is an element, which shows one slice of a sprite sheet and stays square.
    url = encode_heatmap(column.maps.reshape(-1, width))
    cells = Markup("".join(f'<i style="--index:{index}"></i>' for index in range(map_count)))
    picker = column.picker
    attributes = picker.render_attributes(map_count, column.column_count) if picker else t""
    rows = math.ceil(map_count / column.column_count)
    style = f"--columns:{column.column_count}; --rows:{rows}; --count:{map_count}"
    style += f"; background-image:url({url})"
    return t'<div class="map-column" style="{style}" {attributes}>{cells}</div>'


def _get_centers(span: tuple[float, float], count: int, column_count: int) -> list[str]:
    """Return the SVG coordinates of each cell of a column."""
    left, right = span
    rows, columns = np.divmod(np.arange(count), column_count)
    x = 1000 * (left + (right - left) * (columns + 0.5) / column_count)
    y = 1000 * (rows + 0.5) / (rows[-1] + 1)
    return [f"{x:.0f} {y:.0f}" for x, y in zip(x.tolist(), y.tolist(), strict=True)]


def _render_connections(targets: list[Column | Output], centers: list[list[str]]) -> list[Template]:
    """Render the faint lines and the bright ones separately, so that only the latter repaint."""
    faint_paths = bright_paths = ""
    for target, (starts, ends) in zip(targets, pairwise(centers), strict=True):
        max_count = _MAX_LINES // 2
        if target.weights is not None and target.weights.size <= _MAX_FAINT_LINES:
            faint_paths += _draw_lines(target.weights, starts, ends, _MAX_FAINT_LINES, 0.4)
            max_count = _MAX_LINES
        if target.connections is not None:
            bright_paths += _draw_lines(target.connections, starts, ends, max_count)
    return [
        t'<img class="connections" src="{encode_svg(paths, 1000, 1000)}" alt="">'
        for paths in (faint_paths, bright_paths)
    ]


def _draw_lines(
    values: FloatArray, starts: list[str], ends: list[str], max_count: int, intensity: float = 1
) -> str:
    """Draw the largest `values`, up to `max_count` of each sign, as one path for each strength."""
    indices = np.flatnonzero(values)
    indices = indices[np.argsort(values.flat[indices])]
    is_extreme = np.minimum(np.arange(len(indices)), np.arange(len(indices))[::-1]) < max_count
    indices = indices[is_extreme]
    selected = normalize_max_abs(values.flat[indices]) if len(indices) else np.zeros(0)
    levels = np.sign(selected) * np.ceil(np.abs(selected) * _STRENGTH_LEVELS)
    segments = defaultdict(list)
    for index, level in zip(indices.tolist(), levels.tolist(), strict=True):
        start_index, end_index = divmod(index, len(ends))
        segments[level].append(f"M{starts[start_index]} {ends[end_index]}")

    paths = []
    for level in sorted(segments, key=abs):  # the strongest is drawn on top
        strength = intensity * abs(level) / _STRENGTH_LEVELS
        color = POSITIVE_COLOR if level > 0 else NEGATIVE_COLOR
        paths.append(
            f'<path d="{"".join(segments[level])}" stroke="{color}" '
            f'stroke-opacity="{0.2 * intensity + 0.7 * strength:.2f}" '
            'vector-effect="non-scaling-stroke" '
            f'style="stroke-width:calc({strength:.2f} * (1px + 0.3vw))"/>'
        )
    return "".join(paths)
