"""Basic operations on grayscale (height, width) and RGB (height, width, 3) arrays."""

import cv2
import numpy as np
from PIL import Image

from mnist_demo.array_types import FloatArray, ImageArray, MaskArray

MAX_UPSCALE_FACTOR = 2.5  # enlarging a thumbnail further costs time and reveals nothing


def resize_longest_side(image: np.ndarray, length: int) -> np.ndarray:
    """Resize `image` so that its longest side is `length` pixels, preserving the aspect ratio."""
    shape = image.shape[:2]
    return resize_to_shape(image, tuple(max(1, round(s * length / max(shape))) for s in shape))


def resize_to_range(image: ImageArray, length: float, limits: tuple[int, int]) -> ImageArray:
    """Resize the longest side to `length`, clamped to `limits` and to MAX_UPSCALE_FACTOR."""
    length = min(max(length, limits[0]), limits[1], MAX_UPSCALE_FACTOR * max(image.shape[:2]))
    return resize_longest_side(image, int(length))


def resize_to_shape(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize `image` to `shape`, given as (height, width), with bilinear interpolation."""
    height, width = shape[:2]
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))


def apply_gaussian_blur(image: FloatArray, sigma: float) -> FloatArray:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT))


def apply_maximum_filter(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Dilate `image` with a rectangle."""
    return cv2.dilate(image, np.ones((height, width), np.uint8))


def apply_closing(image: np.ndarray, size: int) -> np.ndarray:
    """Fill the dark features that are narrower than `size`, which must be odd."""
    return cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))


def compute_distances(mask: MaskArray) -> FloatArray:
    """Return each pixel's distance to the nearest pixel of `mask`, to within 2%."""
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5))


def compute_center_of_mass(image: ImageArray) -> tuple[float, float]:
    """Return the row and the column of the centroid of a non-blank `image`."""
    moments = cv2.moments(image)
    return moments["m01"] / moments["m00"], moments["m10"] / moments["m00"]


def compute_percentile(values: np.ndarray, percent: float) -> float:
    """Return the nearest-rank percentile, which is ten times as fast as `np.percentile`."""
    index = round((values.size - 1) * percent / 100)
    return float(np.partition(values, index, axis=None)[index])


def get_border_pixels(image: np.ndarray) -> np.ndarray:
    """Return the first and last rows and columns of `image`, concatenated."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def to_grayscale(image: ImageArray) -> ImageArray:
    """Convert an RGB `image` to grayscale. A grayscale image is returned unchanged."""
    return image if image.ndim == 2 else np.asarray(Image.fromarray(image).convert("L"))
