"""Detect marks that a classifier takes for digits, from their size and position in the line."""

import math
from statistics import fmean, median

import numpy as np

from mnist_demo.preprocessing.segmentation.components import Component
from mnist_demo.preprocessing.segmentation.lines import Line


def score_operator(mark: Component, digits: list[Component]) -> float:
    """Return a score above 1 if `mark` may be a slash, a parenthesis or a plus among `digits`."""
    if not digits:
        return 0
    if is_cross(mark):
        return math.inf
    if mark.thickness > 0.25 * mark.size + mark.stroke_width:
        return 0
    # A narrow mark is a 1, unless it is too slanted, tall or curved for this writer.
    relative_height = mark.height / median(digit.height for digit in digits)
    curvature = _compute_curvature(mark)
    if curvature is None:
        return 0
    if curvature > 0.08:
        return curvature * relative_height / 0.12 if relative_height > 1.05 else 0
    is_interior = min(d.center_x for d in digits) < mark.center_x < max(d.center_x for d in digits)
    excess_slant = mark.slant - max(0, fmean(digit.slant for digit in digits))
    slash_score = excess_slant / 0.3 + min(relative_height - 1, 0.5) / 0.4
    return slash_score / (0.9 if is_interior else 2.2) if mark.slant > 0.2 else 0


def is_superscript(mark: Component, line: Line) -> bool:
    """Return whether `mark` is raised above its neighbors, as an exponent is."""
    top, bottom = line.get_levels(mark)
    return top < -0.1 and bottom < 0.55


def _compute_curvature(mark: Component) -> float | None:
    """Return the depth of `mark` as an arc, relative to its height, or None if it is no arc."""
    if mark.area > 1.4 * mark.stroke_width * math.hypot(mark.height, mark.width):
        return None
    centers = mark.mask @ np.arange(mark.width) / np.maximum(mark.mask.sum(axis=1), 1)
    basis = np.vander(np.linspace(-1, 1, mark.height), 3)
    coefficients = np.linalg.lstsq(basis, centers)[0]
    is_arc = np.std(basis @ coefficients - centers) < 0.025 * mark.height
    return float(abs(coefficients[0]) / mark.height) if is_arc else None


def is_cross(mark: Component) -> bool:
    """Return whether `mark` is two straight strokes that cross near their midpoints."""
    # The ends of the strokes are the extreme points in the four directions, as x + yj.
    top = complex(_find_middle(mark.mask[0]), 0)
    bottom = complex(_find_middle(mark.mask[-1]), mark.height - 1)
    left = complex(0, _find_middle(mark.mask[:, 0]))
    right = complex(mark.width - 1, _find_middle(mark.mask[:, -1]))
    if not (
        0.5 < mark.width / mark.height < 2 and abs(top.real - bottom.real) < 0.35 * mark.height
    ):
        return False
    if not all(0.2 < end.imag / mark.height < 0.8 for end in (left, right)):
        return False
    if not 0.2 < (top + bottom).real / 2 / mark.width < 0.8:
        return False
    rows, columns = np.nonzero(mark.mask)
    points = columns + 1j * rows
    distances = np.minimum(
        *(
            abs(((points - a) / (b - a)).imag * abs(b - a))
            for a, b in ((top, bottom), (left, right))
        )
    )
    return bool(np.mean(distances < 0.6 * mark.stroke_width + 0.05 * mark.size) > 0.97)


def _find_middle(edge: np.ndarray) -> int:
    """Return the median index of the foreground pixels in one row or column."""
    indices = np.flatnonzero(edge)
    return int(indices[len(indices) // 2])
