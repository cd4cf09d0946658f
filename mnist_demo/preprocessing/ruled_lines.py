"""Remove the printed lines of lined and grid paper, which are longer than handwritten strokes."""

import cv2
import numpy as np

from mnist_demo.array_types import FloatArray
from mnist_demo.preprocessing.background_removal import MIN_CONTRAST
from mnist_demo.preprocessing.image_ops import apply_closing, apply_maximum_filter

STRIP_WIDTH = 16  # pixels; a line is tracked from one vertical strip of the image to the next
MAX_DRIFT_PIXELS = 2  # vertical drift per strip, which allows for page curl and perspective
MIN_SHORT_LINE_COUNT = 5  # fewer parallel lines that end inside the image may be handwriting
CANDIDATE_SLOPES = np.tan(np.radians(np.arange(-46, 47))).astype(np.float32)


def remove_ruled_lines(contrast: FloatArray, may_be_cropped: bool = True) -> FloatArray:
    """Subtract the ruled lines from a contrast map.

    Args:
        contrast: The contrast of each pixel with the background.
        may_be_cropped: Whether the handwriting may extend to the edges of the image.
    """
    line_contrast = np.maximum(
        _detect_horizontal_lines(contrast, may_be_cropped),
        _detect_horizontal_lines(np.ascontiguousarray(contrast.T), may_be_cropped).T,
    )
    if line_contrast.max() < MIN_CONTRAST:
        return contrast
    residual = np.maximum(contrast - line_contrast, np.minimum(contrast, 0))
    # The subtraction leaves a gap in each stroke that crosses a line, which closing restores.
    return np.minimum(contrast, apply_closing(residual, 9))


def _detect_horizontal_lines(contrast: FloatArray, may_be_cropped: bool) -> FloatArray:
    """Return the contrast that is due to lines within 45 degrees of horizontal."""
    height, width = contrast.shape
    strip_count = width // STRIP_WIDTH
    if strip_count < 4 or not _may_contain_lines(contrast):
        return np.zeros_like(contrast)
    # Shear vertically to make the lines horizontal. Pixels outside the image are infinite, so
    # they never interrupt a line.
    slope = _estimate_line_slope(contrast)
    shear = np.array([[1, 0, 0], [-slope, 1, max(0, slope * width)]], float)
    sheared = cv2.warpAffine(
        apply_maximum_filter(contrast, 3, 1),
        shear,
        (width, height + int(abs(slope) * width)),
        flags=cv2.INTER_NEAREST,
        borderValue=np.inf,
    )

    start = width % STRIP_WIDTH // 2
    strips = sheared[:, start : start + strip_count * STRIP_WIDTH]
    strips = strips.reshape(len(sheared), strip_count, STRIP_WIDTH)
    # Take the lower quartile, because a line has high contrast across most of a strip.
    profile = np.sort(strips)[:, :, STRIP_WIDTH // 4].astype(np.float32)
    line_contrast = _estimate_line_contrast(profile, contrast, may_be_cropped)
    if line_contrast.max() < MIN_CONTRAST:
        return np.zeros_like(contrast)
    line_contrast = apply_maximum_filter(line_contrast, 3, 1)
    strip_indices = np.clip((np.arange(width) - start) // STRIP_WIDTH, 0, strip_count - 1)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    lines = line_contrast.take(strip_indices, axis=1)
    return np.asarray(cv2.warpAffine(lines, shear, (width, height), flags=flags))


def _may_contain_lines(contrast: FloatArray) -> bool:
    """Return whether anything reaches a side of the image, or any column crosses many strokes."""
    mask = contrast > MIN_CONTRAST
    if mask[:, : STRIP_WIDTH // 2].any() or mask[:, -STRIP_WIDTH // 2 :].any():
        return True
    columns = mask[:, :: STRIP_WIDTH // 2]
    return bool((columns[1:] > columns[:-1]).sum(axis=0).max() >= MIN_SHORT_LINE_COUNT)


def _estimate_line_slope(contrast: FloatArray) -> float:
    """Return the slope along which ridge pixels project to the sharpest histogram."""
    ridge_contrast = contrast[4:-4] - np.maximum(contrast[:-8], contrast[8:])
    is_local_maximum = (contrast[4:-4] >= contrast[3:-5]) & (contrast[4:-4] > contrast[5:-3])
    rows, columns = np.nonzero(is_local_maximum & (ridge_contrast > MIN_CONTRAST / 2))
    if not len(rows):
        return 0
    weights = np.minimum(ridge_contrast[rows, columns], 0.1).astype(float) ** 2
    # Systematic sampling in proportion to `weights` bounds the cost.
    cumulative_weights, width = weights.cumsum(), contrast.shape[1]
    quantiles = np.linspace(0, cumulative_weights[-1], 3 * width, endpoint=False)
    indices = cumulative_weights.searchsorted(quantiles)
    y, x = (np.float32(values[indices] / 3) for values in (rows + 2 * width, columns))
    # One histogram of intercepts per slope, with bins of 3 pixels.
    bin_count = (len(contrast) + 4 * width) // 3
    bins = (y - CANDIDATE_SLOPES[:, None] * x).astype(np.intp)
    bins += bin_count * np.arange(len(bins))[:, None]
    histograms = np.bincount(bins.ravel(), minlength=len(bins) * bin_count).reshape(len(bins), -1)
    sharpness = np.square(histograms[:, 2:] - histograms[:, :-2]).sum(axis=1)
    return float(CANDIDATE_SLOPES[np.argmax(sharpness)])


def _estimate_line_contrast(
    profile: FloatArray, contrast: FloatArray, may_be_cropped: bool
) -> FloatArray:
    """Return the contrast of the ruled line, if any, at each (row, strip) of `profile`."""
    strip_count = profile.shape[1]
    is_inside_image = np.isfinite(profile)
    finite_profile = np.where(is_inside_image, profile, 0)
    ridge_kernel = np.ones((max(9, max(contrast.shape) // 25) | 1, 1), np.uint8)
    ridges = np.asarray(
        cv2.morphologyEx(finite_profile, cv2.MORPH_TOPHAT, ridge_kernel), np.float32
    )

    lines = _compute_path_opening(profile, strip_count) * is_inside_image
    line_count = len(_find_line_peaks(np.minimum(lines, ridges)))
    if may_be_cropped and line_count < 3:
        # One or two high-contrast lines may be the strokes of a tightly cropped digit.
        lines[apply_maximum_filter(lines, 15, 1) > 0.55 * contrast.max()] = 0
    # A page on a desk has many lines, but they end before the edge of the image.
    short_lines = _compute_path_opening(ridges, max(4, max(contrast.shape) // STRIP_WIDTH // 3))
    peaks = _find_line_peaks(short_lines)
    if len(peaks) >= max(MIN_SHORT_LINE_COUNT, line_count + 3):
        lines = np.maximum(lines, np.minimum(short_lines, np.median(peaks)))
    return np.minimum(1.1 * finite_profile, 1.6 * lines)  # contrast varies along a line


def _compute_path_opening(profile: FloatArray, length: int) -> FloatArray:
    """Return the highest contrast that a path through each point sustains for `length` strips."""
    strip_count = profile.shape[1]
    if length > strip_count:
        return np.zeros_like(profile)
    window_count = strip_count - length + 1
    kernel = np.ones((2 * MAX_DRIFT_PIXELS + 1, 1), np.uint8)
    # A shadow's edge can hide a line in one strip, so fill such a gap from the adjacent strips.
    dilated = cv2.dilate(profile, kernel)
    profile = profile.copy()
    profile[:, 1:-1] = np.maximum(profile[:, 1:-1], np.minimum(dilated[:, :-2], dilated[:, 2:]))

    def propagate_minima(offsets: range) -> list[FloatArray]:
        minima = [np.full((len(profile), window_count), np.inf, np.float32)]
        for offset in offsets:
            previous = cv2.dilate(minima[-1], kernel)
            minima.append(np.minimum(previous, profile[:, offset : offset + window_count]))
        return minima[1:]

    forward_minima = propagate_minima(range(length))
    backward_minima = propagate_minima(range(length - 1, -1, -1))[::-1]
    opened = np.zeros_like(profile)
    for offset in range(length):
        view = opened[:, offset : offset + window_count]
        np.maximum(view, np.minimum(forward_minima[offset], backward_minima[offset]), out=view)
    return np.minimum(opened, 1)


def _find_line_peaks(lines: FloatArray) -> FloatArray:
    """Return the peak contrast of each line in the strip that has the most lines."""
    is_rising_edge = (lines[1:] > MIN_CONTRAST) & (lines[:-1] <= MIN_CONTRAST)
    strip_index = is_rising_edge.sum(axis=0).argmax()
    return apply_maximum_filter(lines[1:], 7, 1)[is_rising_edge[:, strip_index], strip_index]
