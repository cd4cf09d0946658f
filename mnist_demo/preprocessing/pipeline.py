"""Convert a drawing or a photo of one character or object to a model's 28x28 input."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, Framing, ImageArray, MaskArray
from mnist_demo.preprocessing.connected_components import (
    FOREGROUND_THRESHOLD,
    count_components,
    count_touched_edges,
    estimate_stroke_width,
    find_bounding_box,
    get_box_size,
    is_rectangle,
    remove_stray_components,
)
from mnist_demo.preprocessing.foreground_extraction import extract_digit
from mnist_demo.preprocessing.handwriting_detection import detect_handwriting
from mnist_demo.preprocessing.image_io import ImageSource, load_image
from mnist_demo.preprocessing.image_ops import (
    compute_center_of_mass,
    compute_percentile,
    get_border_pixels,
    resize_longest_side,
    to_grayscale,
)
from mnist_demo.preprocessing.normalization import (
    BLANK_IMAGE_MESSAGE,
    DIGIT_BOX_SIZE,
    NoForegroundError,
    NormalizedImage,
    PreprocessingStep,
    crop_and_center,
    normalize_foreground,
)
from mnist_demo.preprocessing.object_extraction import extract_object
from mnist_demo.preprocessing.page_extraction import extract_writing_mask

MAX_STEP_IMAGE_SIZE = 320  # the longest side, in pixels, of a step's image
MAX_THUMBNAIL_SIZE = 64  # pixels; up to this size, JPEG ringing extends to a drawing's border

type InputWithContext = tuple[NormalizedImage, Callable[[], MaskArray] | None]


def preprocess_image(source: ImageSource, framing: Framing) -> NormalizedImage:
    """Convert an image to a model's input, and record each intermediate step.

    Args:
        source: A path, a binary file, a Pillow image or an array.
        framing: "digit" for MNIST's layout, or "object" for Fashion-MNIST's.

    Raises:
        UserError: `source` cannot be decoded.
        NoForegroundError: The image contains no handwriting or object.

    Example:
        image = preprocess_image("seven.jpg", "digit").image  # shape (28, 28)
    """
    return preprocess_with_context(source, framing)[0]


def preprocess_with_context(source: ImageSource, framing: Framing) -> InputWithContext:
    """Return the model's input, and a function that extracts all writing in the image.

    The function is None for an object, and for an image that is already normalized.
    """
    image = load_image(source)
    grayscale = to_grayscale(image)
    steps = [PreprocessingStep("Your image", image)]
    if grayscale.min() == grayscale.max() and (image == image[0, 0]).all():
        raise NoForegroundError(BLANK_IMAGE_MESSAGE)
    if grayscale.shape == (IMAGE_SIZE, IMAGE_SIZE):
        if _is_normalized(grayscale, framing):
            step = PreprocessingStep("Already in the dataset's form", grayscale)
            return NormalizedImage(grayscale, (step,)), None
        if _is_normalized(inverted := 255 - grayscale, framing):
            step = PreprocessingStep("Made bright on black", inverted)
            return NormalizedImage(inverted, (*steps, step)), None

    extract_writing: Callable[[], MaskArray] | None = None
    if framing == "object":
        foreground = extract_object(image)
        steps.append(PreprocessingStep("Background removed", foreground))
        normalized = normalize_foreground(foreground, framing)
    elif clean_drawing := _extract_clean_drawing(grayscale):
        drawing, foreground = clean_drawing
        steps.append(PreprocessingStep("Made bright on black", drawing))
        normalized = crop_and_center(drawing, framing)
        extract_writing = partial(np.greater, foreground, 100)
    else:
        detection = detect_handwriting(image)
        foreground, extraction_steps = extract_digit(image, detection)
        steps += extraction_steps
        normalized = normalize_foreground(foreground, framing)
        extract_writing = partial(extract_writing_mask, image, detection)
    steps += normalized.steps
    return NormalizedImage(normalized.image, tuple(map(_downscale_step, steps))), extract_writing


def _is_normalized(image: ImageArray, framing: Framing) -> bool:
    """Return whether a 28x28 `image` has MNIST's layout or, for "object", Fashion-MNIST's."""
    border = get_border_pixels(image)
    if image.max() < 250 or np.sum(border == 0) < np.sum(border == 255) + 8:
        return False
    box = find_bounding_box(np.where(image, np.uint8(255), np.uint8(0)))
    if framing == "object" and get_box_size(box) >= IMAGE_SIZE - 2:
        return all(abs(axis_slice.start + axis_slice.stop - IMAGE_SIZE) <= 2 for axis_slice in box)
    center_offset = np.abs(np.subtract(compute_center_of_mass(image), IMAGE_SIZE / 2)).max()
    return bool(DIGIT_BOX_SIZE - 1 <= get_box_size(box) <= DIGIT_BOX_SIZE and center_offset < 0.6)


def _extract_clean_drawing(grayscale: ImageArray) -> tuple[ImageArray, ImageArray] | None:
    """Return an opaque drawing on a uniform background, without and with its stray components.

    This fast path skips handwriting detection. It returns None for any other image.
    """
    border = get_border_pixels(grayscale)
    is_thumbnail = max(grayscale.shape) <= MAX_THUMBNAIL_SIZE
    if np.ptp(border) > (40 if is_thumbnail else 2):
        drawing = _extract_cropped_drawing(grayscale)
        return None if drawing is None else (drawing, drawing)
    # A lookup table over the 256 gray levels is much faster than arithmetic on every pixel.
    contrast = np.abs(np.arange(256) - int(compute_percentile(border, 50)))
    max_contrast = contrast[[grayscale.min(), grayscale.max()]].max()
    if max_contrast < 100:
        return None
    lookup_table = (contrast * 255 / max_contrast).round().clip(0, 255).astype(np.uint8)
    lookup_table[lookup_table < 40] = 0
    foreground = np.asarray(cv2.LUT(grayscale, lookup_table), np.uint8)
    drawing = remove_stray_components(foreground)
    cropped = drawing[find_bounding_box(drawing)]
    mask = cropped > 127
    is_clean = (
        (drawing is foreground or np.count_nonzero(drawing) > 0.9 * np.count_nonzero(foreground))
        and mask.sum() > (0.3 if is_thumbnail else 0.6) * np.count_nonzero(cropped)
        and max(mask.shape) > 3 * estimate_stroke_width(mask) + 2
        and not is_rectangle(cropped > 0)
    )
    return (drawing, foreground) if is_clean else None


def _extract_cropped_drawing(grayscale: ImageArray) -> ImageArray | None:
    """Return the foreground of one thick, tightly cropped component on black or white, or None."""
    border = get_border_pixels(grayscale)
    foreground = grayscale if np.sum(border == 0) > np.sum(border == 255) else 255 - grayscale
    if np.mean(get_border_pixels(foreground) == 0) < 0.25 or foreground.max() < 200:
        return None
    is_tightly_cropped = (
        count_touched_edges(find_bounding_box(foreground), foreground.shape) == 4
        and max(foreground.shape) < 25 * estimate_stroke_width(foreground > 127)
        and count_components(foreground > FOREGROUND_THRESHOLD) == 1
        and not is_rectangle(foreground > 0)
    )
    return foreground if is_tightly_cropped else None


def _downscale_step(step: PreprocessingStep) -> PreprocessingStep:
    if max(step.image.shape[:2]) <= MAX_STEP_IMAGE_SIZE:
        return step
    return step._replace(image=resize_longest_side(step.image, MAX_STEP_IMAGE_SIZE))
