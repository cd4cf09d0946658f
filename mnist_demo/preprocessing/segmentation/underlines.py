"""Separate an underline from the digits that touch it."""

import numpy as np

from mnist_demo.preprocessing.segmentation.components import Component, find_components

MIN_UNDERLINE_LENGTH = 1.3  # as a multiple of the height of the writing above it


def remove_underline(component: Component) -> list[Component] | None:
    """Return what remains of `component` without its underline, or None if it has none."""
    mask, stroke_width = component.mask, component.stroke_width
    if component.width < MIN_UNDERLINE_LENGTH * component.height:
        return None
    columns = np.arange(component.width)
    curve = _fit_lower_edge(mask, stroke_width) - stroke_width / 2
    row_offsets = np.arange(component.height)[:, None] - curve
    is_near_curve = mask & (abs(row_offsets) <= 0.75 * stroke_width + 1)
    is_covered = is_near_curve.any(axis=0)
    # Only the longest uninterrupted stretch counts, since the bottoms of digits also line up.
    stretch_indices = np.cumsum(~is_covered)
    is_covered &= stretch_indices == np.bincount(stretch_indices).argmax()
    if is_covered.sum() < MIN_UNDERLINE_LENGTH * -row_offsets[mask].min():
        return None

    # Each vertical run of pixels on the curve is removed, unless a digit makes it longer.
    run_indices = np.cumsum(np.diff(mask, axis=0, prepend=False) & mask, axis=0) * mask
    curve_run_indices = (run_indices * is_near_curve).max(axis=0)
    is_on_curve = mask & (run_indices == curve_run_indices) & is_covered
    run_lengths = is_on_curve.sum(axis=0)
    is_removed = run_lengths <= 1.15 * np.percentile(run_lengths[is_covered], 35) + 1
    remainder = mask & ~(is_on_curve & is_removed)
    digits = []
    for part in find_components(remainder):
        if part.height > 2.5 * stroke_width or not is_on_curve[part.box].any():
            # Where the line coincides with the bottom of a 0 or an 8, it closes the loop again.
            part_mask = np.zeros_like(mask)
            part_mask[part.box] = part.mask
            contacts = columns[(part_mask & is_on_curve).any(axis=0)]
            if len(contacts) and np.ptp(contacts) < 0.7 * part.height:
                part_mask |= is_on_curve & (columns >= contacts[0]) & (columns <= contacts[-1])
            digits.append(Component(part_mask, component.top, component.left))
    return digits or None


def _fit_lower_edge(mask: np.ndarray, stroke_width: float) -> np.ndarray:
    """Fit a cubic to the lowest pixel of each column, ignoring the digits that descend past it."""
    lowest_rows = len(mask) - 1 - mask[::-1].argmax(axis=0)
    basis = np.vander(np.linspace(-1, 1, len(lowest_rows)), 4)
    is_inlier = np.ones(len(lowest_rows), bool)
    for term_count in (2, 2, 3, 3, 4, 4):  # a straight line first, which outliers cannot bend
        terms = basis[:, -term_count:]
        curve = terms @ np.linalg.lstsq(terms[is_inlier], lowest_rows[is_inlier])[0]
        residuals = abs(lowest_rows - curve)
        is_inlier = residuals <= max(stroke_width / 2, np.percentile(residuals, 60))
    return np.asarray(curve)
