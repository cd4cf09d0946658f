"""Detect the connected component in a photo that most resembles handwriting."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mnist_demo.array_types import FloatArray, ImageArray, MaskArray
from mnist_demo.preprocessing.background_removal import (
    compute_contrast,
    estimate_background,
    subtract_baseline,
    to_dark_on_light,
)
from mnist_demo.preprocessing.connected_components import (
    BoundingBox,
    count_touched_edges,
    estimate_stroke_width,
    get_box_size,
    is_rectangle,
    label_components,
)
from mnist_demo.preprocessing.image_ops import (
    compute_percentile,
    resize_longest_side,
    resize_to_range,
)
from mnist_demo.preprocessing.normalization import NoForegroundError
from mnist_demo.preprocessing.ruled_lines import remove_ruled_lines

DETECTION_SIZE_RANGE = (200, 512)  # pixels; the longest side is clamped to this range
SMALL_WRITING_FRACTION = 0.03  # of the image; smaller writing is detected again at a larger size
SMALL_WRITING_DETECTION_SIZE = 1280  # pixels
WINDOW_FRACTIONS = (0.4, 0.07)  # of the image; one detects wide strokes, the other rejects shadows
MIN_COMPONENT_SIZE = 9  # pixels
MIN_DETECTION_SCORE = 0.065  # above blank pages with shadows and ruled lines; below faint pencil
NO_HANDWRITING_MESSAGE = "No handwriting was detected in the image."


class Detection(NamedTuple):
    """A component that serves as the reference for the rest of the handwriting."""

    score: float
    mask: MaskArray  # the component, in a downscaled copy of the image
    size: float  # a fraction of the image's longest side
    stroke_width: float  # a fraction of the image's longest side
    is_inverted: bool  # light foreground on a dark background


def detect_handwriting(image: ImageArray) -> Detection:
    """Return the highest-scoring component over both polarities and all window sizes.

    Raises:
        NoForegroundError: No component scores at least MIN_DETECTION_SCORE.
    """
    image_size = max(image.shape[:2])
    detection = _find_best_candidate(resize_to_range(image, image_size, DETECTION_SIZE_RANGE))
    if image_size > 2 * DETECTION_SIZE_RANGE[1] and (
        detection is None or detection.size < SMALL_WRITING_FRACTION
    ):
        resized = resize_longest_side(image, min(image_size, SMALL_WRITING_DETECTION_SIZE))
        detection = _find_best_candidate(resized) or detection
    if detection is None:
        raise NoForegroundError(NO_HANDWRITING_MESSAGE)
    return detection


def _find_best_candidate(image: ImageArray) -> Detection | None:
    best, min_score = None, MIN_DETECTION_SCORE
    for is_inverted in (False, True):
        for candidate in _generate_candidates(image, is_inverted, min_score):
            if candidate.score >= min_score:
                best, min_score = candidate, candidate.score
    return best


def _generate_candidates(
    image: ImageArray, is_inverted: bool, min_score: float
) -> Iterator[Detection]:
    """Score the largest components at each window size that could reach `min_score`."""
    grayscale = to_dark_on_light(image, is_inverted)
    image_size = max(grayscale.shape)
    for window_fraction in WINDOW_FRACTIONS:
        background = estimate_background(grayscale, round(window_fraction * image_size))
        # Gaps between dark strokes resemble light strokes, but are no lighter than the median.
        local_median = _compute_local_median(grayscale, 2 * window_fraction)
        raw_contrast = compute_contrast(grayscale, background)
        median_contrast = raw_contrast - compute_contrast(local_median, background).clip(min=0)
        # Handwriting is usually dark, and on the brightest surface in the image.
        prior = (background / (background.max() + 1)) ** 2 * (0.5 if is_inverted else 1)
        max_score = 0.75 * (median_contrast * prior).max() * np.sqrt(image_size)
        if median_contrast.max() < 0.03 or max_score < min_score:
            continue
        contrast, noise_level = subtract_baseline(raw_contrast)
        contrast = remove_ruled_lines(contrast)
        gradient = _compute_gradient_magnitude(contrast)
        threshold = float(contrast.max())
        while threshold > 1.5 * noise_level:
            threshold = max(threshold * 0.45, noise_level)
            for box, mask in _find_largest_components(contrast > threshold):
                stroke_contrast = compute_percentile(contrast[box][mask], 80)
                if stroke_contrast < 1.4 * threshold:
                    continue
                salience = compute_percentile(median_contrast[box][mask], 60) / stroke_contrast
                if salience < 0.3:
                    continue
                # Unlike a shadow, a stroke has a steep gradient along its entire boundary.
                boundary = _find_boundary(mask)
                edge_strength = compute_percentile(gradient[box][boundary], 35)
                stroke_width = estimate_stroke_width(mask)
                score = np.sqrt(edge_strength * stroke_contrast) * min(salience, 0.8) ** 2
                score *= prior[box][mask].mean()
                score *= _score_shape(box, mask, stroke_width, contrast.shape)
                if score > 0 and _is_artifact(box, mask, stroke_width, contrast.shape):
                    score *= 0.02
                if score > 0:
                    full_mask = np.zeros(contrast.shape, bool)
                    full_mask[box] = mask
                    size = get_box_size(box) / image_size
                    yield Detection(score, full_mask, size, stroke_width / image_size, is_inverted)


def _is_artifact(
    box: BoundingBox, mask: MaskArray, stroke_width: float, image_shape: tuple[int, ...]
) -> bool:
    """Return whether a component is a bar or blob other than a 1: a finger, a line or glare."""
    moments = cv2.moments(mask.view(np.uint8))
    covariance = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    minor_axis, major_axis = np.sqrt(np.linalg.eigvalsh(covariance) / moments["m00"] + 1 / 12)
    solidity = mask.sum() / (4 * np.pi * major_axis * minor_axis)  # relative to the fitted ellipse
    if count_touched_edges(box, image_shape):
        is_bar = solidity > 0.78 or mask.sum() / stroke_width < 1.15 * np.hypot(*mask.shape)
        is_cropped_one = (
            mask.shape[0] > max(0.8 * image_shape[0], mask.shape[1])
            and abs((box[1].start + box[1].stop) / image_shape[1] - 1) < 0.35
        )
        return bool(is_bar and not is_cropped_one)
    is_wide = major_axis < 2.5 * minor_axis or mask.shape[1] > mask.shape[0]
    # Only large components qualify, because blur can fill the loops of a small digit.
    return bool(
        solidity > 0.85
        and is_wide
        and stroke_width > 0.05 * max(image_shape)
        and get_box_size(box) > 0.3 * max(image_shape)
    )


def _compute_local_median(grayscale: FloatArray, window_fraction: float) -> FloatArray:
    """Approximate a median filter spanning `window_fraction` of the image, on a coarse grid."""
    window_size = 7
    grid_size = max(3, round(window_size / window_fraction))
    stride = max(1, max(grayscale.shape) // (3 * grid_size))
    samples = grayscale[stride // 2 :: stride, stride // 2 :: stride]
    if not samples.size:  # a side of the image is shorter than the stride
        return grayscale
    coarse = resize_longest_side(cv2.medianBlur(samples, 3), grid_size)
    windows = sliding_window_view(np.pad(coarse, window_size // 2, "symmetric"), (window_size,) * 2)
    medians = np.sort(windows.reshape(*coarse.shape, -1))[:, :, window_size**2 // 2]
    return np.asarray(cv2.resize(medians, grayscale.shape[::-1]))


def _compute_gradient_magnitude(image: FloatArray) -> FloatArray:
    x_gradient = cv2.Sobel(image, -1, 1, 0, ksize=1, scale=0.5)
    y_gradient = cv2.Sobel(image, -1, 0, 1, ksize=1, scale=0.5)
    return np.asarray(cv2.magnitude(x_gradient, y_gradient))


def _find_boundary(mask: MaskArray) -> MaskArray:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return mask & (cv2.erode(mask.view(np.uint8), cross, borderValue=0) == 0)


def _find_largest_components(mask: MaskArray) -> Iterator[tuple[BoundingBox, MaskArray]]:
    """Yield the box and cropped mask of up to 25 components, in order of decreasing area."""
    labels, boxes = label_components(mask)
    for label in (1 + np.argsort(-np.bincount(labels[mask])[1:])[:25]).tolist():
        if get_box_size(boxes[label]) >= MIN_COMPONENT_SIZE:
            yield boxes[label], labels[boxes[label]] == label


def _score_shape(
    box: BoundingBox, mask: MaskArray, stroke_width: float, image_shape: tuple[int, ...]
) -> float:
    """Return a score that is highest for a long, uniform stroke near the center of the image."""
    height, width = mask.shape
    size = max(height, width)
    stroke_length = mask.sum() / stroke_width
    is_noise = size < 5 * stroke_width and size < 0.04 * max(image_shape)
    if size < 2.8 * stroke_width or is_noise or is_rectangle(mask):
        return 0
    score = np.sqrt(min(stroke_length, 2.5 * size)) * min(1, size / stroke_width / 6)
    score *= min(1, 6 * size / stroke_length) ** 2  # penalize a stroke too long for its box
    score *= min(1, 1.5 * height / width + 0.1)  # no digit is much wider than it is tall
    center_offsets = [
        (axis_slice.start + axis_slice.stop) / length - 1
        for axis_slice, length in zip(box, image_shape, strict=True)
    ]
    edge_factor = 0.4 if count_touched_edges(box, image_shape) else 1
    return float(score * np.exp(-1.5 * np.hypot(*center_offsets) ** 2) * edge_factor)
