"""Measure connected components: bounding boxes, stroke width and membership of a digit."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mnist_demo.array_types import ImageArray, MaskArray

FOREGROUND_THRESHOLD = 24  # pixel values up to this, out of 255, are background

type BoundingBox = tuple[slice, slice]  # rows, columns
type ComponentLabels = NDArray[np.int32]  # 0 is background; components are numbered from 1


def label_components(mask: MaskArray) -> tuple[ComponentLabels, dict[int, BoundingBox]]:
    """Label the 8-connected components of `mask`, and return the bounding box of each label."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8))
    # Tracing contours is ten times as fast as `cv2.connectedComponentsWithStats`.
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    boxes = {}
    for contour in contours:
        if cv2.contourArea(contour, oriented=True) <= 0:  # a hole has the opposite orientation
            left, top, width, height = cv2.boundingRect(contour)
            column, row = contour.ravel()[:2].tolist()
            label = int(labels[row, column])
            boxes[label] = slice(top, top + height), slice(left, left + width)
    return np.asarray(labels, np.int32), boxes


def count_components(mask: MaskArray) -> int:
    """Return the number of 8-connected components of `mask`."""
    return cv2.connectedComponents(mask.view(np.uint8))[0] - 1


def find_bounding_box(foreground: ImageArray) -> BoundingBox:
    """Return the bounding box of the pixels above FOREGROUND_THRESHOLD. One must exist."""
    return find_mask_box(foreground > FOREGROUND_THRESHOLD)


def find_mask_box(mask: MaskArray) -> BoundingBox:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def get_box_size(box: BoundingBox) -> int:
    """Return the length of the longer side of `box`."""
    return int(max(axis_slice.stop - axis_slice.start for axis_slice in box))


def merge_boxes(first: BoundingBox, second: BoundingBox) -> BoundingBox:
    """Return the smallest box that contains both boxes."""
    rows, columns = (
        slice(min(a.start, b.start), max(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )
    return rows, columns


def get_box_gap(first: BoundingBox, second: BoundingBox) -> int:
    """Return the distance between two boxes in pixels, which is negative if they overlap."""
    slice_pairs = zip(first, second, strict=True)
    return int(max(max(a.start - b.stop, b.start - a.stop) for a, b in slice_pairs))


def count_touched_edges(box: BoundingBox, image_shape: tuple[int, ...]) -> int:
    """Return how many of the image's four edges are within one pixel of `box`."""
    return sum(
        int(axis_slice.start <= 1) + int(axis_slice.stop >= length - 1)
        for axis_slice, length in zip(box, image_shape, strict=True)
    )


def estimate_stroke_width(mask: MaskArray) -> float:
    """Estimate the stroke width in `mask` as 2 * area / perimeter.

    A stroke's area is its length times its width, and its perimeter is about twice its length.
    """
    area = np.count_nonzero(mask)
    shared_edge_count = np.count_nonzero(mask[1:] & mask[:-1])
    shared_edge_count += np.count_nonzero(mask[:, 1:] & mask[:, :-1])
    boundary_edge_count = 4 * area - 2 * shared_edge_count
    perimeter = boundary_edge_count * np.pi / 4  # pixel edges overestimate a diagonal perimeter
    return float(2 * area / max(perimeter, 1))


def is_rectangle(component_mask: MaskArray) -> bool:
    """Return whether a cropped component is a rectangle, such as a button or a canvas border."""
    if min(component_mask.shape) < max(12, max(component_mask.shape) / 4):
        return False
    thickness = max(2, min(component_mask.shape) // 30)
    edge_strips = (
        component_mask[:thickness],
        component_mask[-thickness:],
        component_mask.T[:thickness],
        component_mask.T[-thickness:],
    )
    return all(strip.any(axis=0).mean() > 0.85 for strip in edge_strips)


def remove_stray_components(foreground: ImageArray) -> ImageArray:
    """Remove components that are distant from the digit, and keep its disconnected strokes."""
    region = find_bounding_box(foreground)
    mask = foreground[region] > FOREGROUND_THRESHOLD
    if count_components(mask) == 1:
        return foreground
    labels, boxes = label_components(mask)
    largest_label, *pending_labels = sorted(boxes, key=lambda label: -get_box_size(boxes[label]))
    retained_labels, digit_box = [largest_label], boxes[largest_label]
    stroke_width = estimate_stroke_width(labels[digit_box] == largest_label)
    for _ in range(3):  # each merge enlarges `digit_box`, which may bring others into range
        rejected_labels = []
        for label in pending_labels:
            box = boxes[label]
            is_near = _is_near_digit(box, digit_box, stroke_width)
            if is_near and not _is_isolated_dot(labels, label, box, stroke_width):
                retained_labels.append(label)
                digit_box = merge_boxes(digit_box, box)
            else:
                rejected_labels.append(label)
        if len(rejected_labels) == len(pending_labels):
            break
        pending_labels = rejected_labels
    filtered = np.zeros_like(foreground)
    filtered[region] = foreground[region] * select_labels(labels, retained_labels)
    return filtered


def select_labels(labels: ComponentLabels, selected_labels: list[int]) -> MaskArray:
    """Return the mask of the components in `selected_labels`."""
    is_selected = np.zeros(max([int(labels.max()), *selected_labels]) + 1, bool)
    is_selected[selected_labels] = True
    return is_selected.take(labels)


def _is_isolated_dot(
    labels: ComponentLabels, label: int, box: BoundingBox, stroke_width: float
) -> bool:
    """Return whether component `label` is a dot with no other component in its neighborhood."""
    if get_box_size(box) > 2 * stroke_width:
        return False
    radius = round(1.5 * stroke_width) + 1
    neighborhood = labels[tuple(slice(max(0, s.start - radius), s.stop + radius) for s in box)]
    return not np.any((neighborhood > 0) & (neighborhood != label))


def _is_near_digit(box: BoundingBox, digit_box: BoundingBox, stroke_width: float) -> bool:
    """Return whether the gap from `box` to `digit_box` is small relative to the size of `box`."""
    if get_box_size(box) <= min(2 * stroke_width, 0.4 * get_box_size(digit_box)):
        # A dot qualifies only inside `digit_box`, where it may be a fragment of a broken stroke.
        slice_pairs = zip(box, digit_box, strict=True)
        return all(a.start >= b.start and a.stop <= b.stop for a, b in slice_pairs)
    return get_box_gap(box, digit_box) <= 0.8 * get_box_size(box)
