"""Propose cuts through a component that may consist of several touching digits."""

from typing import NamedTuple

import numpy as np

from mnist_demo.preprocessing.segmentation.components import Component
from mnist_demo.preprocessing.segmentation.lines import Line

GRID_HEIGHT = 32  # seams are searched on a grid with this many rows
DETOUR_COST = 0.12  # of one sideways step of a seam, where crossing one foreground cell costs 1
MIN_WALL_HEIGHT = 0.4  # as a fraction of the component's height
MIN_FRAGMENT_LENGTH = 0.25  # of stroke, as a fraction of the digit height


class Fragment(NamedTuple):
    """The smallest unit of segmentation: a symbol is a run of consecutive fragments."""

    component: Component
    source: Component  # the connected component that it was cut from, or `component` itself
    cut_length: float = 0  # of the cut on its left, in stroke widths


def cut_component(component: Component, line: Line) -> list[Fragment]:
    """Cut `component` along the top-to-bottom seams that cross the least foreground."""
    rows, columns = np.nonzero(component.mask)
    cell_size = max(1, component.height / GRID_HEIGHT)
    deskewed_columns = columns + line.slant * rows
    y = (rows / cell_size).astype(int)
    x = ((deskewed_columns - deskewed_columns.min()) / cell_size).astype(int)
    areas = np.zeros((y.max() + 1, x.max() + 1))
    np.add.at(areas, (y, x), 1)
    density = (areas / cell_size**2).astype(np.float32)
    wall_seams = _find_wall_seams(density)
    wall_count = wall_seams.shape[1]
    seams = np.hstack([wall_seams, _find_seams(density)])
    row_indices = np.arange(len(areas))[:, None]
    cut_lengths = density[row_indices, seams].sum(axis=0) * cell_size / line.stroke_width
    left_areas = areas.cumsum(axis=1)[row_indices, seams].sum(axis=0)

    # Accept the walls and then the shortest cuts, unless one would leave a sliver.
    min_area = MIN_FRAGMENT_LENGTH * line.digit_height * line.stroke_width
    max_cut_count = wall_count + 1 + int(4 * component.width / line.digit_height)
    boundaries, cut_indices = [0, component.area], []
    for index in [
        *range(wall_count),
        *wall_count + np.argsort(cut_lengths[wall_count:], kind="stable"),
    ]:
        if min(abs(left_areas[index] - boundary) for boundary in boundaries) >= min_area:
            boundaries.append(left_areas[index])
            cut_indices.append(index)
            if len(cut_indices) == max_cut_count:
                break
    cut_indices.sort(key=lambda index: left_areas[index])

    fragment_indices = np.full(component.mask.shape, -1, np.int16)
    fragment_indices[rows, columns] = (x[:, None] > seams[:, cut_indices][y]).sum(axis=1)
    return [
        Fragment(Component(mask, component.top, component.left), component, cut_length)
        for index, cut_length in enumerate([0, *cut_lengths[cut_indices].tolist()])
        if (mask := fragment_indices == index).any()
    ]


def _find_wall_seams(density: np.ndarray) -> np.ndarray:
    """Return a straight seam along the middle of each wall that two digits may share, as in 00."""
    height, width = density.shape
    profile = np.convolve(density.sum(axis=0), (0.25, 0.5, 0.25))[1:-1]
    columns = [
        column
        for column in range(1, width - height // 4)
        if profile[column] > MIN_WALL_HEIGHT * height
        and column == max(0, column - 5) + profile[max(0, column - 5) : column + 6].argmax()
    ]
    return np.tile(np.array(columns, int), (height, 1))


def _find_seams(density: np.ndarray) -> np.ndarray:
    """Return the cheapest seam through each cell of the middle row, as (row, seam) -> column."""
    middle = len(density) // 2
    upper, lower = _trace_seams(density[: middle + 1]), _trace_seams(density[middle:][::-1])
    return np.array(upper[::-1] + lower[1:])


def _trace_seams(density: np.ndarray) -> list[np.ndarray]:
    """Return the columns of the cheapest paths from each cell of the last row to the first row."""
    width = density.shape[1]
    costs = np.full(width + 2, np.inf, np.float32)  # padded, so that no path leaves the grid
    costs[1:-1] = density[0]
    steps = []
    for row in density[1:]:
        options = np.array([costs[1:-1], costs[:-2] + DETOUR_COST, costs[2:] + DETOUR_COST])
        steps.append(np.array([0, -1, 1])[options.argmin(axis=0)])
        costs[1:-1] = options.min(axis=0) + row
    path = [np.arange(width)]
    for step in reversed(steps):
        path.append(path[-1] + step[path[-1]])
    return path
