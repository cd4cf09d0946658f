"""Conversion of pixel values on any usual scale, of either polarity, to uint8 bright on black."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from mnist_demo.array_types import ImageArray
from mnist_demo.errors import UserError

MAX_UNIT_SCALE_VALUE = 1.001  # division and resizing can leave a value slightly above 1
MAX_LOW_DEPTH_VALUE = 16  # 4-bit images, such as scikit-learn's digits
MAX_SIGNED_MINIMUM = -0.8  # of a file on the scale from -1 to 1
MIN_WHITE_BACKGROUND_LEVEL = 200
_RANGE_MESSAGE = "Pixel values must range from 0 to 255, from 0 to 1, or from -1 to 1"


class PixelAccumulator:
    """Convert images to uint8 in chunks, so that a whole dataset is never in memory as floats.

    Args:
        file_name: The name to use in errors and warnings.
        item_name: The term for one image in errors: "row" gives "row 7 of train.csv".
        pixel_count: The number of values in one square image.
    """

    def __init__(self, file_name: str, item_name: str, pixel_count: int) -> None:
        self._image_size = math.isqrt(pixel_count)
        self._file_name = file_name
        self._item_name = item_name
        self._buffer = bytearray()
        self._image_count_by_scale = Counter[str]()
        self._first_location_by_scale: dict[str, str] = {}

    def add_chunk(self, values: np.ndarray, item_numbers: Sequence[int]) -> None:
        """Append `values`, with a row per image. Errors identify a row by `item_numbers`."""
        min_values, max_values = values.min(axis=1), values.max(axis=1)
        is_fractional = max_values <= MAX_UNIT_SCALE_VALUE
        is_signed_scale = is_fractional & (min_values < 0) & (min_values >= -MAX_UNIT_SCALE_VALUE)
        is_valid = is_signed_scale | ((min_values >= 0) & (max_values <= 255))  # False for NaN
        if not is_valid.all():
            row = int(is_valid.argmin())
            value = max_values[row] if min_values[row] >= 0 else min_values[row]
            raise UserError(
                f"{_RANGE_MESSAGE}; got {value:g} in {self._format_location(item_numbers[row])}."
            )
        is_unit_scale = is_fractional & ~is_signed_scale & (max_values > 0)
        row_masks = {"0-1": is_unit_scale, "-1 to 1": is_signed_scale, "0-255": ~is_fractional}
        for scale, row_mask in row_masks.items():
            if row_mask.any():
                self._image_count_by_scale[scale] += int(row_mask.sum())
                location = self._format_location(item_numbers[int(row_mask.argmax())])
                self._first_location_by_scale.setdefault(scale, location)
        if is_unit_scale.any() or values.dtype != np.uint8:
            gains = np.select([is_unit_scale, is_signed_scale], [255, 127.5], 1).astype(np.float32)
            values = (
                (values + is_signed_scale[:, None].astype(np.float32)) * gains[:, None]
            ).round()
        self._buffer += values.astype(np.uint8, copy=False).tobytes()

    def build_images(self, warnings: list[str]) -> ImageArray:
        """Return all the images, and append a warning for each conversion applied."""
        # Reject mixed scales: one stray 7 in a 0-1 table must not turn all other images black.
        scales = [scale for scale, _ in self._image_count_by_scale.most_common()]
        if len(scales) > 1:
            majority_scale, minority_scale = scales[0], scales[-1]
            raise UserError(
                f"The pixels in {self._first_location_by_scale[minority_scale]} are on a scale of "
                f"{minority_scale}, but most of the others are on a scale of {majority_scale}."
            )
        shape = (-1, self._image_size, self._image_size)
        images: ImageArray = np.frombuffer(self._buffer, np.uint8).reshape(shape)
        # Mean-centered pixels are also negative, and would get a gray background.
        if scales == ["-1 to 1"] and (min_value := images.min() / 127.5 - 1) > MAX_SIGNED_MINIMUM:
            raise UserError(
                f"{_RANGE_MESSAGE}; got a minimum of {min_value:.2f} in {self._file_name}."
            )
        if scales and scales != ["0-255"]:
            warnings.append(
                f"The pixels of {self._file_name} were rescaled from {scales[0]} to 0-255."
            )
        return normalize_pixels(images, self._file_name, warnings)

    def _format_location(self, item_number: int) -> str:
        return f"{self._item_name} {item_number:,} of {self._file_name}"


def normalize_pixels(images: ImageArray, file_name: str, warnings: list[str]) -> ImageArray:
    """Rescale `images` if they have few bits, and invert them if their corners are white."""
    if 0 < (max_value := int(images.max(initial=0))) <= MAX_LOW_DEPTH_VALUE:
        images = np.linspace(0, 255, max_value + 1).round().astype(np.uint8)[images]
        warnings.append(f"The pixels of {file_name} were rescaled from 0-{max_value} to 0-255.")
    corners = images[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    if not corners.size or corners.mean() < MIN_WHITE_BACKGROUND_LEVEL:
        return images
    warnings.append(
        f"The images of {file_name} were inverted from dark on white to bright on black."
    )
    return 255 - images
