"""Detection of whether images are framed like MNIST's digits or like Fashion-MNIST's objects."""

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, Framing, ImageArray
from mnist_demo.preprocessing.connected_components import (
    FOREGROUND_THRESHOLD,
    estimate_stroke_width,
    find_bounding_box,
    get_box_size,
)

SAMPLE_IMAGE_COUNT = 200
MIN_OBJECT_SIZE_PIXELS = 27  # MNIST's digits span 20
MAX_STROKE_WIDTH_FRACTION = 0.18  # of the image size
MAX_DIGIT_FILL_FRACTION = 0.6  # of the bounding box


def sample_evenly(images: ImageArray) -> ImageArray:
    return images[:: max(1, len(images) // SAMPLE_IMAGE_COUNT)]


def infer_framing_from_fill(images: ImageArray) -> Framing:
    """Infer the framing of images of another size: objects fill their bounding box."""
    fill_fractions = [
        np.mean(image[find_bounding_box(image)] > image.max() / 3)
        for image in sample_evenly(images)
        if image.max() > FOREGROUND_THRESHOLD
    ]
    is_filled = fill_fractions and np.median(fill_fractions) > MAX_DIGIT_FILL_FRACTION
    return "object" if is_filled else "digit"


def infer_framing_from_size(images: ImageArray) -> Framing:
    """Infer the framing of images that are already 28x28 from their median foreground size."""
    sample_images = sample_evenly(images)
    sizes = [
        get_box_size(find_bounding_box(image))
        for image in sample_images
        if image.max() > FOREGROUND_THRESHOLD
    ]
    return "object" if sizes and np.median(sizes) >= MIN_OBJECT_SIZE_PIXELS else "digit"


def infer_framing_from_stroke_width(images: list[ImageArray]) -> Framing:
    """Classify images scaled to fill 28x28: thin strokes are digits, filled shapes are objects."""
    stroke_widths = [estimate_stroke_width(image > FOREGROUND_THRESHOLD * 2) for image in images]
    max_stroke_width = MAX_STROKE_WIDTH_FRACTION * IMAGE_SIZE
    return "object" if stroke_widths and np.median(stroke_widths) > max_stroke_width else "digit"
