"""Extract all the writing from a drawing, a scan or a photo, as a foreground mask."""

from typing import NamedTuple

import cv2
import numpy as np

from mnist_demo.array_types import ImageArray, MaskArray
from mnist_demo.preprocessing.connected_components import (
    BoundingBox,
    find_mask_box,
    get_box_size,
    is_rectangle,
)
from mnist_demo.preprocessing.foreground_extraction import extract_all_handwriting
from mnist_demo.preprocessing.handwriting_detection import Detection, detect_handwriting
from mnist_demo.preprocessing.image_io import ImageSource, load_image
from mnist_demo.preprocessing.image_ops import get_border_pixels, resize_to_shape, to_grayscale
from mnist_demo.preprocessing.normalization import BLANK_IMAGE_MESSAGE, NoForegroundError
from mnist_demo.preprocessing.segmentation.components import (
    Component,
    estimate_digit_height,
    find_components,
)

MAX_PAGE_SIDE = 3600  # pixels; an A4 scan at 300 dpi keeps its resolution
MAX_RESULT_SIDE = 1600  # pixels; a larger mask is cropped to the writing
DIGIT_HEIGHT_RANGE = (40, 280)  # pixels; a clean image is resized if its digits are outside it
MAX_BACKGROUND_DEVIATION = 12  # gray levels; a scanner's noise and JPEG ringing stay within it


class Page(NamedTuple):
    mask: MaskArray  # the writing
    image: ImageArray  # grayscale or RGB, with the height and width of `mask`


def preprocess_page(source: ImageSource) -> Page:
    """Decode `source`, and return its writing with the part of the image that contains it."""
    image = load_image(source, max_side=MAX_PAGE_SIDE)
    mask = extract_writing_mask(image)
    box = find_mask_box(mask)
    if max(mask.shape) > MAX_RESULT_SIDE and mask.any():
        box = _add_margin(box, mask.shape)
        scale = len(image) / len(mask)
        rows, columns = (slice(int(s.start * scale), int(s.stop * scale) + 1) for s in box)
        mask, image = mask[box], image[rows, columns]
    return Page(mask, resize_to_shape(image, mask.shape))


def extract_writing_mask(image: ImageArray, detection: Detection | None = None) -> MaskArray:
    """Return all writing in `image`, at a scale that suits it. `detection` saves a search."""
    mask = _extract_clean_writing(to_grayscale(image))
    if mask is None:
        return extract_all_handwriting(image, detection or detect_handwriting(image))
    return mask


def _extract_clean_writing(grayscale: ImageArray) -> MaskArray | None:
    """Threshold opaque writing on a uniform background of any level. Return None for a photo."""
    histogram = cv2.calcHist([grayscale], [0], None, [256], [0, 256]).ravel()
    background = int(np.median(get_border_pixels(grayscale)))
    differences = np.arange(256) - background
    is_background = abs(differences) <= MAX_BACKGROUND_DEVIATION
    if histogram[background] == grayscale.size:
        raise NoForegroundError(BLANK_IMAGE_MESSAGE)
    # The writing lies on the side of the background that has more contrast in total.
    contrast = differences * (1 if (histogram * differences)[~is_background].sum() > 0 else -1)
    stroke_contrast = contrast[histogram > 0].max()
    is_foreground = contrast > 0.4 * stroke_contrast
    # Antialiased edges are the only pixels in between; shadows and faint lines would add more.
    intermediate_count = histogram[~is_background & ~is_foreground].sum()
    if stroke_contrast < 100 or intermediate_count > histogram[is_foreground].sum():
        return None
    lookup_table = (contrast * 255 / stroke_contrast).clip(0, 255).astype(np.uint8)
    foreground = cv2.LUT(grayscale, lookup_table)
    mask = foreground > 0.4 * 255
    components = find_components(mask)
    if any(_is_printed(component, mask.shape) for component in components):
        return None
    digit_height = estimate_digit_height(sorted(components, key=lambda c: -c.area)[:200])
    scale = float(np.clip(digit_height, *DIGIT_HEIGHT_RANGE)) / digit_height
    scale = min(scale, 4, MAX_PAGE_SIDE / max(mask.shape))
    if scale == 1:
        return mask
    shape = tuple(max(1, round(length * scale)) for length in mask.shape)
    return resize_to_shape(foreground, shape) > (0.4 if scale > 1 else 0.2) * 255


def _is_printed(component: Component, image_shape: tuple[int, ...]) -> bool:
    """Return whether `component` is a frame, a ruled line, a grid or a filled area."""
    height, width = image_shape
    is_long = component.size > 30 * component.stroke_width
    if is_long and (component.width > 0.97 * width or component.height > 0.97 * height):
        return True
    if component.width > 0.7 * width and component.height < 0.03 * component.width:
        return True
    if component.area > max(0.15 * height * width, 0.55 * component.mask.size):  # a page on a desk
        return True
    return component.size > 0.3 * max(image_shape) and is_rectangle(component.mask)


def _add_margin(box: BoundingBox, image_shape: tuple[int, ...]) -> BoundingBox:
    margin = get_box_size(box) // 10
    rows, columns = (
        slice(max(0, axis_slice.start - margin), min(length, axis_slice.stop + margin))
        for axis_slice, length in zip(box, image_shape, strict=True)
    )
    return rows, columns
