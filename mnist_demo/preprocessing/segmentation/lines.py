"""Group connected components into lines of writing."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from mnist_demo.preprocessing.segmentation.components import Component, estimate_digit_height

CANDIDATE_SLANTS = np.linspace(-0.2, 0.5, 8)  # columns per row; most handwriting slants right
MIN_BODY_HEIGHT = 0.55  # of the digit height; shorter components do not define a line


class Line:
    """The components of one line, and the measurements that their sizes are compared with."""

    def __init__(
        self, components: list[Component], slope: float, is_underline_removed: bool = False
    ) -> None:
        self.components, self.slope = components, slope
        self.is_underline_removed = is_underline_removed
        self.digit_height = estimate_digit_height(components)
        self.bodies = [c for c in components if c.height >= MIN_BODY_HEIGHT * self.digit_height]
        self.stroke_width = median(body.stroke_width for body in self.bodies)
        total_widths = sum(
            np.ptp(body.outline.real + np.outer(CANDIDATE_SLANTS, body.outline.imag), axis=1)
            for body in self.bodies[:20]
        )
        self.slant = float(CANDIDATE_SLANTS[np.argmin(total_widths)])

    def get_span(self, component: Component) -> tuple[float, float]:
        """Return the left and right edges of `component` after a shear that removes the slant."""
        columns = component.outline.real + self.slant * component.outline.imag
        return float(columns.min()), float(columns.max())

    def get_levels(self, component: Component) -> tuple[float, float]:
        """Return the top and bottom of `component`, where its neighbors extend from 0 to 1."""
        others = [body for body in self.bodies if body is not component] or self.bodies
        neighbors = sorted(others, key=lambda body: abs(body.center_x - component.center_x))[:2]
        top = fmean(b.top + self.slope * (component.center_x - b.center_x) for b in neighbors)
        height = fmean(body.height for body in neighbors)
        return (component.top - top) / height, (component.bottom - top) / height


class PageLayout(NamedTuple):
    lines: list[Line]  # top to bottom
    stray_components: list[Component]  # part of no line, and too large to be noise


def group_into_lines(components: list[Component]) -> PageLayout:
    """Chain the tall components into lines, and attach each shorter one to the nearest line."""
    lines: list[Line] = []
    max_noise_size = 0.3 * estimate_digit_height(components)
    # What is left over after one pass may be a line in smaller writing.
    while candidates := [c for c in components if _is_tall_enough(c, max_noise_size)]:
        min_height = MIN_BODY_HEIGHT * estimate_digit_height(candidates)
        bodies = [c for c in candidates if c.height >= min_height]
        slope = _estimate_baseline_slope(bodies)
        chains = _chain_bodies(bodies, slope)
        groups = [list(chain) for chain in chains]
        remaining: list[Component] = []
        for component in components:
            if component not in bodies:
                distances = [_compute_line_distance(component, chain, slope) for chain in chains]
                is_attached = min(distances) < 1
                (groups[np.argmin(distances)] if is_attached else remaining).append(component)
        lines += [Line(group, slope) for group in groups]
        components = remaining
    lines.sort(key=lambda line: fmean(_get_intercept(body, line.slope) for body in line.bodies))
    return PageLayout(lines, [c for c in components if c.size > max_noise_size])


def _is_tall_enough(component: Component, max_noise_size: float) -> bool:
    """Return whether `component` could contain a digit, unlike a dot or a dash."""
    if component.height <= max(max_noise_size, 2 * component.stroke_width + 3):
        return False
    return (
        component.width < 2 * component.height or component.thickness > 3 * component.stroke_width
    )


def _get_intercept(component: Component, slope: float) -> float:
    return component.center_y - slope * component.center_x


def _chain_bodies(bodies: Sequence[Component], slope: float) -> list[list[Component]]:
    """Assign each body, from left to right, to the chain whose end is vertically nearest."""
    chains: list[list[Component]] = []
    for body in sorted(bodies, key=lambda body: body.center_x):
        distances = [
            min(
                abs(_get_intercept(body, slope) - _get_intercept(end, slope))
                / max(body.height, end.height)
                for end in chain[-2:]
            )
            for chain in chains
        ]
        if distances and min(distances) < 0.8:
            chains[np.argmin(distances)].append(body)
        else:
            chains.append([body])
    return chains


def _compute_line_distance(component: Component, chain: list[Component], slope: float) -> float:
    """Return the distance from the nearest body of `chain`, which is below 1 within the line."""
    body = min(chain, key=lambda body: abs(body.center_x - component.center_x))
    # Commas and underlines lie below the digits, so the center of the line is taken lower.
    offset = (_get_intercept(component, slope) - _get_intercept(body, slope)) / body.height - 0.1
    gap = max(component.left - body.right, body.left - component.right)
    is_distant = gap > 1.5 * body.height + 3 * component.size
    return np.inf if is_distant else abs(offset)


def _estimate_baseline_slope(bodies: Sequence[Component]) -> float:
    """Return the median slope from a body to its nearest neighbor on the right."""
    if len(bodies) < 4:
        return 0
    centers = np.array([complex(body.center_x, body.center_y) for body in bodies])
    slopes = []
    for center in centers:
        offsets = centers - center
        offsets = offsets[abs(offsets.imag) < 0.6 * offsets.real]
        if len(offsets):
            nearest_offset = offsets[np.argmin(offsets.real + 2 * abs(offsets.imag))]
            slopes.append(nearest_offset.imag / nearest_offset.real)
    return float(median(slopes)) if len(slopes) >= 3 else 0
