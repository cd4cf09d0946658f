"""Normalize a foreground of any size and position to a 28x28 image with a dataset's framing."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from mnist_demo.array_types import IMAGE_SIZE, Framing, ImageArray
from mnist_demo.errors import UserError
from mnist_demo.preprocessing.connected_components import (
    FOREGROUND_THRESHOLD,
    estimate_stroke_width,
    find_bounding_box,
    remove_stray_components,
)
from mnist_demo.preprocessing.image_ops import compute_center_of_mass, compute_distances

DIGIT_BOX_SIZE = 20  # MNIST's digits are scaled to fit 20x20 pixels, which leaves a margin
MIN_STROKE_WIDTH_FRACTION = 0.10  # of the digit's size; MNIST's is about 2.5 pixels in 20
DILATION_IMAGE_SIZE = 100  # the longest side, in pixels, at which thin strokes are dilated
BLANK_IMAGE_MESSAGE = "The image is blank."


class NoForegroundError(UserError):
    """The image is blank, or contains nothing that could be a character or an object."""


class PreprocessingStep(NamedTuple):
    """An intermediate result of preprocessing, for display."""

    caption: str
    image: ImageArray  # grayscale (height, width) or RGB (height, width, 3)


class NormalizedImage(NamedTuple):
    """A model's input, with the preprocessing steps that produced it."""

    image: ImageArray  # (28, 28), bright on black
    steps: tuple[PreprocessingStep, ...]


def normalize_foreground(foreground: ImageArray, framing: Framing) -> NormalizedImage:
    """Remove stray components from `foreground`, then crop, scale and center it.

    Args:
        foreground: A grayscale image of any size, bright on black.
        framing: "digit" for MNIST's layout, or "object" for Fashion-MNIST's.

    Raises:
        NoForegroundError: No pixel exceeds FOREGROUND_THRESHOLD.
    """
    if foreground.max() <= FOREGROUND_THRESHOLD:
        raise NoForegroundError(BLANK_IMAGE_MESSAGE)
    return crop_and_center(remove_stray_components(foreground), framing)


def crop_and_center(foreground: ImageArray, framing: Framing) -> NormalizedImage:
    """Crop, scale and center a non-blank `foreground` that has no stray components."""
    cropped = foreground[find_bounding_box(foreground)]
    return _normalize_digit(cropped) if framing == "digit" else _normalize_object(cropped)


def resize_without_cropping(foreground: ImageArray) -> NormalizedImage:
    """Resize the whole image to 28x28: the naive baseline that normalization is compared with."""
    size = (IMAGE_SIZE, IMAGE_SIZE)
    image = np.asarray(Image.fromarray(foreground).resize(size, Image.Resampling.BOX))
    return NormalizedImage(image, (PreprocessingStep("Shrunk as it is", image),))


def _normalize_digit(cropped: ImageArray) -> NormalizedImage:
    dilated = _dilate_thin_strokes(cropped)
    scaled = _scale_to_fit(dilated, DIGIT_BOX_SIZE)
    scaled = (scaled * (255 / max(int(scaled.max()), 1))).round().astype(np.uint8)
    row, column = compute_center_of_mass(scaled)
    # The centroid of a straight 1 lies on a rounding tie, which noise must not decide.
    center = IMAGE_SIZE / 2 + 0.009
    image = _pad_image(scaled, top=round(center - row), left=round(center - column))
    steps = (
        PreprocessingStep("Cropped to the ink", cropped),
        *([] if dilated is cropped else [PreprocessingStep("Thin pen thickened", dilated)]),
        PreprocessingStep("Scaled to fit 20×20", scaled),
        PreprocessingStep("Centered by its mass", image),
    )
    return NormalizedImage(image, steps)


def _normalize_object(cropped: ImageArray) -> NormalizedImage:
    scaled = _scale_to_fit(cropped, IMAGE_SIZE)
    height, width = scaled.shape
    image = _pad_image(scaled, top=(IMAGE_SIZE - height) // 2, left=(IMAGE_SIZE - width) // 2)
    steps = (
        PreprocessingStep("Cropped to the shape", cropped),
        PreprocessingStep("Scaled to fill 28×28", scaled),
        PreprocessingStep("Centered by its box", image),
    )
    return NormalizedImage(image, steps)


def _scale_to_fit(
    image: ImageArray, size: int, resample: Image.Resampling = Image.Resampling.HAMMING
) -> ImageArray:
    """Scale `image` so that its longer side is `size` pixels, preserving the aspect ratio."""
    height, width = (max(1, round(length * size / max(image.shape))) for length in image.shape)
    return np.asarray(Image.fromarray(image).resize((width, height), resample))


def _dilate_thin_strokes(foreground: ImageArray) -> ImageArray:
    """Dilate strokes below MIN_STROKE_WIDTH_FRACTION, which lose contrast when downscaled."""
    mask = foreground > foreground.max() // 2
    if estimate_stroke_width(mask) >= MIN_STROKE_WIDTH_FRACTION * max(foreground.shape):
        return foreground
    # Keeping every partially covered pixel leaves a one-pixel stroke in a large image connected.
    mask = _scale_to_fit(mask * np.uint8(255), DILATION_IMAGE_SIZE, Image.Resampling.BOX) > 0
    target_width = MIN_STROKE_WIDTH_FRACTION * DILATION_IMAGE_SIZE
    radius = max(0.0, target_width - estimate_stroke_width(mask)) / 2
    margin = int(radius) + 1
    padded = np.zeros(np.add(mask.shape, 2 * margin), bool)
    padded[margin:-margin, margin:-margin] = mask
    distances = compute_distances(padded)
    dilated = (np.clip(radius + 1 - distances, 0, 1) * 255).astype(np.uint8)  # antialiased
    return dilated[find_bounding_box(dilated)]


def _pad_image(image: ImageArray, top: int, left: int) -> ImageArray:
    """Pad `image` to 28x28, clamping the `top` and `left` offsets so that nothing is clipped."""
    height, width = image.shape
    top, left = min(max(top, 0), IMAGE_SIZE - height), min(max(left, 0), IMAGE_SIZE - width)
    padded = np.zeros((IMAGE_SIZE, IMAGE_SIZE), np.uint8)
    padded[top : top + height, left : left + width] = image
    return padded
