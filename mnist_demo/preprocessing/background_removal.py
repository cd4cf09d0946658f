"""Remove a photo's background: the paper's color, uneven illumination and noise."""

import numpy as np

from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.preprocessing.image_ops import (
    apply_closing,
    apply_gaussian_blur,
    compute_percentile,
    to_grayscale,
)

MIN_CONTRAST = 0.035  # the lowest detectable contrast, as a fraction of the background's brightness


def to_dark_on_light(image: ImageArray, is_inverted: bool) -> FloatArray:
    """Return a smoothed grayscale image whose foreground, of any color, is darker than the rest.

    Args:
        image: A grayscale or RGB image.
        is_inverted: Whether the foreground is lighter than the background, as on a chalkboard.
    """
    image = 255 - image if is_inverted else image
    grayscale = to_grayscale(image).astype(np.float32)
    if image.ndim == 3:
        # Yellow has almost the luminance of white, but every saturated color has a dark channel.
        red, green, blue = image.transpose(2, 0, 1)
        grayscale = (3 * grayscale + np.minimum(np.minimum(red, green), blue)) / 4
    return apply_gaussian_blur(grayscale, 0.8)


def estimate_background(grayscale: FloatArray, window_size: int) -> FloatArray:
    """Remove dark features narrower than `window_size` by closing, which keeps wide shadows."""
    # Edge padding widens a narrow strip of desk or shadow at the border, so it stays background.
    radius = max(1, window_size // 2)
    padded = np.pad(grayscale.round().astype(np.uint8), radius, mode="edge")  # bytes are faster
    closed = apply_closing(padded, 2 * radius + 1)
    return closed[radius:-radius, radius:-radius].astype(np.float32)


def compute_contrast(grayscale: FloatArray, background: FloatArray) -> FloatArray:
    """Return each pixel's darkness relative to `background`, which is invariant to illumination."""
    # The offset of 20 keeps noise in a nearly black region from producing a high contrast.
    return (background - grayscale) / (background + 20)


def subtract_baseline(contrast: FloatArray) -> tuple[FloatArray, float]:
    """Return `contrast` shifted so that the background is zero, and the noise level."""
    lower_percentile, baseline = (compute_percentile(contrast[::3, ::3], p) for p in (10, 45))
    return contrast - baseline, max(MIN_CONTRAST, 4 * (baseline - lower_percentile))
