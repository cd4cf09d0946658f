"""Sets of foreground pixels, and their geometry."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from mnist_demo.array_types import MaskArray
from mnist_demo.preprocessing.connected_components import (
    BoundingBox,
    estimate_stroke_width,
    find_mask_box,
    label_components,
)

MAX_OUTLINE_POINT_COUNT = 64


class Component:
    """A stroke, a digit, several touching digits, or a fragment cut from them."""

    def __init__(self, mask: MaskArray, top: int, left: int) -> None:
        """Crop a non-blank `mask`, whose first pixel is at row `top` and column `left`."""
        rows, columns = find_mask_box(mask)
        self.mask = mask[rows, columns]
        self.height, self.width = self.mask.shape
        self.top, self.left = top + int(rows.start), left + int(columns.start)
        self.bottom, self.right = self.top + self.height, self.left + self.width
        self.center_y, self.center_x = self.top + self.height / 2, self.left + self.width / 2
        self.size = max(self.height, self.width)

    @classmethod
    def merge(cls, components: Sequence[Self]) -> Self:
        if len(components) == 1:
            return components[0]
        top, left = min(c.top for c in components), min(c.left for c in components)
        bottom, right = max(c.bottom for c in components), max(c.right for c in components)
        mask = np.zeros((bottom - top, right - left), bool)
        for c in components:
            mask[c.top - top : c.bottom - top, c.left - left : c.right - left] |= c.mask
        return cls(mask, top, left)

    @property
    def box(self) -> BoundingBox:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def stroke_width(self) -> float:
        return estimate_stroke_width(self.mask)

    @cached_property
    def _contour(self) -> np.ndarray:
        contours, _ = cv2.findContours(
            self.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        return np.concatenate(contours)[:, 0]

    @cached_property
    def outline(self) -> np.ndarray:
        """Evenly spaced points on the outer contour, as x + yj."""
        points = self._contour[:: 1 + len(self._contour) // MAX_OUTLINE_POINT_COUNT]
        return points @ (1, 1j) + complex(self.left, self.top)

    @cached_property
    def thickness(self) -> float:
        """The extent across the principal axis, which is the stroke width of a straight mark."""
        return float(min(cv2.minAreaRect(self._contour)[1])) + 1

    @cached_property
    def slant(self) -> float:
        """Columns per row of the least-squares line; positive if the top leans right."""
        moments = cv2.moments(self.mask.view(np.uint8))
        return -moments["mu11"] / max(moments["mu02"], 1)

    def compute_distance(self, other: Component) -> float:
        return float(np.abs(self.outline[:, None] - other.outline).min())


def find_components(mask: MaskArray, top: int = 0, left: int = 0) -> list[Component]:
    """Return the connected components of `mask`, offset by `top` and `left`."""
    if not mask.any():
        return []
    region = find_mask_box(mask)
    top, left = top + region[0].start, left + region[1].start
    labels, boxes = label_components(mask[region])
    return [
        Component(labels[box] == label, top + box[0].start, left + box[1].start)
        for label, box in boxes.items()
    ]


def estimate_digit_height(components: Sequence[Component]) -> float:
    """Return a height-weighted upper quantile, which neither dots nor one tall mark can move."""
    heights = np.sort([component.height for component in components])[::-1]
    return float(heights[np.searchsorted(heights.cumsum(), 0.4 * heights.sum())])
