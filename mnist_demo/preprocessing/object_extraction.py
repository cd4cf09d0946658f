"""Extract an object from a plain background, as in Fashion-MNIST's product photos."""

import numpy as np

from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.preprocessing.connected_components import FOREGROUND_THRESHOLD, label_components
from mnist_demo.preprocessing.image_ops import get_border_pixels, resize_longest_side, to_grayscale
from mnist_demo.preprocessing.normalization import NoForegroundError

MAX_EXTRACTION_SIZE = 400  # the longest side, in pixels


def extract_object(image: ImageArray) -> ImageArray:
    """Return the object on black, with brightness proportional to its background difference."""
    if max(image.shape[:2]) > MAX_EXTRACTION_SIZE:
        image = resize_longest_side(image, MAX_EXTRACTION_SIZE)
    difference = np.atleast_3d(image) - _fit_background(image)
    color_distance = np.abs(difference).max(axis=2)
    noise_level = float(np.percentile(get_border_pixels(color_distance), 30))
    mask = color_distance > max(8, 6 * noise_level, 0.1 * color_distance.max())
    labels, boxes = label_components(mask)
    areas = np.bincount(labels.ravel())[1:]
    if not boxes or areas.max() < max(6, mask.size / 2000):
        raise NoForegroundError("No object differs from the image's background.")
    # An object may have several large components, such as a pair of shoes.
    object_mask = np.isin(labels, 1 + np.flatnonzero(areas >= areas.max() / 10))

    intensity = np.abs(difference.mean(axis=2)) + color_distance / 10
    intensity *= 255 / np.percentile(intensity[object_mask], 99.5)
    return (np.clip(intensity, FOREGROUND_THRESHOLD + 1, 255) * object_mask).astype(np.uint8)


def _fit_background(image: ImageArray) -> FloatArray:
    """Fit a constant or quadratic surface to the border, treating object pixels as outliers."""
    height, width = image.shape[:2]
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    features = np.dstack([np.ones_like(x), x, y, x * y, x * x + y * y])
    border_features = get_border_pixels(features)
    border_colors = get_border_pixels(np.atleast_3d(image))
    border_levels = get_border_pixels(to_grayscale(image))
    histogram = np.bincount(border_levels, minlength=256)
    mode = np.convolve(histogram, (1, 2, 3, 2, 1), "same").argmax()
    residuals = np.abs(border_levels - float(mode))
    if np.mean(residuals <= 1) > 0.4:
        return np.median(border_colors[residuals <= 1], axis=0).astype(np.float32)
    for _ in range(4):
        inliers = residuals <= max(4, 2 * np.percentile(residuals, 40))
        weights = np.linalg.lstsq(border_features[inliers], border_colors[inliers], rcond=1e-2)[0]
        residuals = np.abs(border_features @ weights - border_colors).max(axis=1)
    return (features @ weights).astype(np.float32)
