"""Extract the handwriting from a photo, as a binary foreground on black."""

from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import FloatArray, ImageArray, MaskArray
from mnist_demo.preprocessing.background_removal import (
    compute_contrast,
    estimate_background,
    subtract_baseline,
    to_dark_on_light,
)
from mnist_demo.preprocessing.connected_components import (
    BoundingBox,
    ComponentLabels,
    count_touched_edges,
    estimate_stroke_width,
    find_mask_box,
    get_box_gap,
    get_box_size,
    is_rectangle,
    label_components,
    merge_boxes,
    select_labels,
)
from mnist_demo.preprocessing.handwriting_detection import (
    NO_HANDWRITING_MESSAGE,
    Detection,
)
from mnist_demo.preprocessing.image_ops import (
    apply_gaussian_blur,
    apply_maximum_filter,
    compute_distances,
    compute_percentile,
    get_border_pixels,
    resize_to_range,
    resize_to_shape,
)
from mnist_demo.preprocessing.normalization import NoForegroundError, PreprocessingStep
from mnist_demo.preprocessing.ruled_lines import remove_ruled_lines

CROP_SIZE_RANGE = (240, 400)  # the longest side, in pixels, at which one digit is segmented
PAGE_SIZE_RANGE = (400, 2800)  # the same for a multi-digit number
MIN_CONTRAST_RATIO = 0.25  # relative to the detection; lower contrast is background
FALLBACK_CONTRAST_RATIOS = (0.45, 0.6)


class _Segmentation(NamedTuple):
    labels: ComponentLabels
    boxes: dict[int, BoundingBox]
    seed_label: int  # the component that overlaps the detection most
    faint_mask: MaskArray  # pixels that have some contrast, including those below the threshold
    background: FloatArray  # the estimated brightness without the foreground
    steps: list[PreprocessingStep]


class _Extraction(NamedTuple):
    foreground: ImageArray
    steps: list[PreprocessingStep]
    has_leaked: bool  # the region grew far beyond the detection, to the border of the crop


def extract_digit(
    image: ImageArray, detection: Detection
) -> tuple[ImageArray, list[PreprocessingStep]]:
    """Return the foreground of the single digit in a photo, and the intermediate steps."""
    extraction = _extract_region(image, detection, MIN_CONTRAST_RATIO)
    if extraction.has_leaked:  # probably along a ruled line, which has less contrast than a stroke
        retries = (_extract_region(image, detection, ratio) for ratio in FALLBACK_CONTRAST_RATIOS)
        extraction = next((retry for retry in retries if not retry.has_leaked), extraction)
    return extraction.foreground, extraction.steps


def extract_all_handwriting(image: ImageArray, detection: Detection) -> MaskArray:
    """Return the foreground of all handwriting in a photo, resized to within PAGE_SIZE_RANGE."""
    resized = resize_to_range(image, 80 / detection.size, PAGE_SIZE_RANGE)
    labels, boxes, seed_label, faint_mask, background, _ = _segment_image(
        resized, detection, MIN_CONTRAST_RATIO
    )
    seed_box = boxes[seed_label]
    seed_height = seed_box[0].stop - seed_box[0].start
    page_brightness = background[seed_box].mean()
    retained_labels = [seed_label]
    for label, box in boxes.items():
        if is_rectangle(labels[box] == label):
            continue
        height = box[0].stop - box[0].start
        is_clipped = count_touched_edges(box, labels.shape) and not 0.7 < height / seed_height < 1.4
        is_outside_page = background[box].min() < 0.3 * page_brightness
        if not (is_clipped or is_outside_page or height > 3 * seed_height):
            retained_labels.append(label)
    mask = select_labels(labels, retained_labels)
    # Chalk and pencil fade in places. Unless those are bridged, a fragment passes for a point.
    return mask | (faint_mask & _find_gaps(labels * mask, radius=round(0.12 * seed_height)))


def _find_gaps(labels: ComponentLabels, radius: int) -> MaskArray:
    """Return the pixels that are within `radius` of two different components."""
    values, size = labels.astype(np.float32), 2 * radius + 1
    max_labels = apply_maximum_filter(values, size, size)
    min_labels = -apply_maximum_filter(np.where(labels > 0, -values, -np.inf), size, size)
    return np.asarray(max_labels > min_labels)


def _extract_region(
    image: ImageArray, detection: Detection, min_contrast_ratio: float
) -> _Extraction:
    """Crop `image` around `detection`, and extract the digit that the detection belongs to."""
    initial_size = detection.size
    # The detection may be a fragment of a broken stroke, so repeat with the region grown from it.
    for _ in range(3):
        crop_box = _compute_crop_box(detection, image.shape[:2])
        zoom = max(image.shape[:2]) / get_box_size(crop_box)
        crop = resize_to_range(image[crop_box], 1.5 * get_box_size(crop_box), CROP_SIZE_RANGE)
        seed_mask = _resize_mask(detection.mask, image.shape[:2])
        cropped_detection = detection._replace(
            mask=seed_mask[crop_box],
            size=detection.size * zoom,
            stroke_width=detection.stroke_width * zoom,
        )
        segmentation = _segment_image(crop, cropped_detection, min_contrast_ratio)
        digit_mask = _grow_region(segmentation)
        size = _get_mask_size(digit_mask) / max(digit_mask.shape) / zoom
        if size < 1.5 * detection.size:
            break
        seed_mask[crop_box] |= _resize_mask(digit_mask, seed_mask[crop_box].shape)
        detection = detection._replace(mask=seed_mask, size=size)
    foreground = _mask_to_image(_close_stroke_gaps(digit_mask))
    steps = [
        *([PreprocessingStep("Zoomed in on the writing", crop)] if zoom > 1.2 else []),
        *segmentation.steps,
        PreprocessingStep("Only the ink kept", foreground),
    ]
    has_leaked = size > 1.5 * initial_size and bool(get_border_pixels(digit_mask).any())
    return _Extraction(foreground, steps, has_leaked)


def _compute_crop_box(detection: Detection, image_shape: tuple[int, ...]) -> BoundingBox:
    """Return the detection's box with a margin, as it may be only one stroke of the digit."""
    box = find_mask_box(detection.mask)
    scale = max(image_shape) / max(detection.mask.shape)
    margin = max(1.5 * get_box_size(box), 40)
    rows, columns = (
        slice(
            max(0, int((axis_slice.start - margin) * scale)),
            min(length, int((axis_slice.stop + margin) * scale)),
        )
        for axis_slice, length in zip(box, image_shape, strict=True)
    )
    return rows, columns


def _segment_image(
    image: ImageArray, detection: Detection, min_contrast_ratio: float
) -> _Segmentation:
    """Label every component whose contrast is comparable to that of `detection`."""
    grayscale = to_dark_on_light(image, detection.is_inverted)
    size = detection.size * max(grayscale.shape)
    stroke_width = detection.stroke_width * max(grayscale.shape)
    # Smooth the texture of chalk and pencil strokes.
    grayscale = apply_gaussian_blur(grayscale, min(stroke_width / 6, size / 60))
    background = estimate_background(grayscale, round(max(3.5 * stroke_width, size / 10, 9)))
    raw_contrast, noise_level = subtract_baseline(compute_contrast(grayscale, background))
    seed_mask = _resize_mask(detection.mask, grayscale.shape)
    may_be_cropped = detection.size > 0.8 or bool(get_border_pixels(seed_mask).any())
    contrast = remove_ruled_lines(raw_contrast, may_be_cropped)
    seed_contrast = compute_percentile(contrast[seed_mask], 80) if seed_mask.any() else 0
    if seed_contrast <= 0:
        raise NoForegroundError(NO_HANDWRITING_MESSAGE)

    # Threshold at about half the local maximum, so that width is independent of pen pressure.
    window_size = 2 * round(stroke_width) + 1
    local_maximum = apply_maximum_filter(contrast, window_size, window_size)
    min_threshold = max(
        min_contrast_ratio * seed_contrast, min(0.6 * noise_level, 0.45 * seed_contrast)
    )
    mask = contrast > np.maximum(0.45 * local_maximum, min_threshold)
    # Dilate before labeling, so that the fragments of a broken stroke share a label.
    gap_size = 1 + round(size / 50)
    dilated_mask = apply_maximum_filter(mask.view(np.uint8), gap_size, gap_size).view(bool)
    labels, dilated_boxes = label_components(dilated_mask)
    # Hysteresis: keep only the components that contain a high-contrast pixel.
    is_high_contrast = contrast > np.clip(noise_level, 0.45 * seed_contrast, 0.6 * seed_contrast)
    retained_labels = np.unique(labels[mask & is_high_contrast]).tolist()
    labels *= mask & select_labels(labels, retained_labels)
    boxes = {label: _tighten_box(labels, label, dilated_boxes[label]) for label in retained_labels}
    overlap_areas = np.bincount(labels[seed_mask], minlength=2)[1:]
    if not overlap_areas.any():
        raise NoForegroundError(NO_HANDWRITING_MESSAGE)

    steps = [PreprocessingStep("Light evened out", _render_contrast(raw_contrast, seed_contrast))]
    if np.mean(raw_contrast - contrast > 0.06) > 0.005:
        steps.append(
            PreprocessingStep("Ruled lines removed", _render_contrast(contrast, seed_contrast))
        )
    seed_label, faint_mask = int(overlap_areas.argmax()) + 1, contrast > 0.7 * min_threshold
    return _Segmentation(labels, boxes, seed_label, faint_mask, background, steps)


def _grow_region(segmentation: _Segmentation) -> MaskArray:
    """Merge the seed with nearby components of similar stroke width and background brightness."""
    labels, boxes, seed_label, _, background, _ = segmentation
    pending_boxes = dict(boxes)
    digit_mask, digit_box = labels == seed_label, pending_boxes.pop(seed_label)
    stroke_width, min_brightness = estimate_stroke_width(digit_mask), background[digit_mask].min()
    # A thin stroke can have long gaps, even between short fragments.
    max_stroke_gap = 10 * stroke_width if stroke_width < 0.025 * max(labels.shape) else 0
    for _iteration in range(12):
        if not pending_boxes:
            break
        digit_size, pending_count = get_box_size(digit_box), len(pending_boxes)
        distances = compute_distances(digit_mask)
        for label, box in list(pending_boxes.items()):
            mask, size = labels[box] == label, get_box_size(box)
            max_distance = max(min(0.9 * size, 0.33 * digit_size), 0.3 * max_stroke_gap)
            if size > 2.5 * stroke_width:
                max_distance = max(max_distance, min(max_stroke_gap, 2.5 * size, 0.7 * digit_size))
            if count_touched_edges(box, labels.shape):  # probably another digit, a line or a button
                factor = 0.1 if get_box_gap(box, digit_box) > 0 else 0.2
                max_distance = factor * min(digit_size, 2 * size)
            distance = distances[box][mask].min()
            # The edge of a shadow can break a stroke, and leave its continuation in the shadow.
            is_continuation = distance < 2 * stroke_width and not count_touched_edges(
                box, labels.shape
            )
            if (
                distance <= max_distance
                and size < 2 * digit_size
                and estimate_stroke_width(mask) < 2 * stroke_width
                and (is_continuation or background[box][mask].mean() > 0.7 * min_brightness)
                and not is_rectangle(mask)
            ):
                digit_mask[box] |= mask
                digit_box = merge_boxes(digit_box, pending_boxes.pop(label))
        if len(pending_boxes) == pending_count:
            break
    return digit_mask


def _close_stroke_gaps(digit_mask: MaskArray) -> MaskArray:
    """Dilate a thin stroke to connect its fragments, so that they are not removed as strays."""
    radius = (0.08 * _get_mask_size(digit_mask) - estimate_stroke_width(digit_mask)) / 2
    if radius < 1:
        return digit_mask
    return compute_distances(np.pad(digit_mask, int(radius))) <= radius


def _tighten_box(labels: ComponentLabels, label: int, box: BoundingBox) -> BoundingBox:
    """Return the bounding box of component `label`, given a `box` that contains it."""
    rows, columns = (
        slice(outer.start + inner.start, outer.start + inner.stop)
        for outer, inner in zip(box, find_mask_box(labels[box] == label), strict=True)
    )
    return rows, columns


def _get_mask_size(mask: MaskArray) -> int:
    return get_box_size(find_mask_box(mask))


def _resize_mask(mask: MaskArray, shape: tuple[int, ...]) -> MaskArray:
    return resize_to_shape(_mask_to_image(mask), shape) > 0


def _mask_to_image(mask: MaskArray) -> ImageArray:
    return mask * np.uint8(255)


def _render_contrast(contrast: FloatArray, max_contrast: float) -> ImageArray:
    """Map a contrast of 0 to white and `max_contrast` to black."""
    return (255 * (1 - np.clip(contrast / max_contrast, 0, 1))).astype(np.uint8)
