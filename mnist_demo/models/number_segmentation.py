"""Segment a foreground mask into lines of symbols, with a model as the judge of each digit."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import MaskArray
from mnist_demo.errors import UserError
from mnist_demo.models import DEFAULT_MODEL_NAME
from mnist_demo.models.model import Model, Prediction
from mnist_demo.models.registry import load_model
from mnist_demo.preprocessing.connected_components import get_box_gap
from mnist_demo.preprocessing.normalization import (
    BLANK_IMAGE_MESSAGE,
    NoForegroundError,
    crop_and_center,
)
from mnist_demo.preprocessing.segmentation.candidates import Candidate
from mnist_demo.preprocessing.segmentation.components import Component, find_components
from mnist_demo.preprocessing.segmentation.lines import Line, group_into_lines
from mnist_demo.preprocessing.segmentation.search import segment_line

MAX_DIGIT_COUNT = 200
MAX_COMPONENT_COUNT = 3 * MAX_DIGIT_COUNT  # the smallest components beyond this count are noise
MIN_AREA = 0.3  # of a component, in squared stroke widths; a dot from the same pen has about 0.8
CLEAR_INLIER_SCORE = 1.1  # a digit that scores this much has no cost for novelty
NOVELTY_WEIGHT = 5.0


class Segmentation(NamedTuple):
    lines: list[tuple[Line, list[Candidate]]]  # top to bottom
    stray_components: list[Component]


def segment_number(model: Model, mask: MaskArray) -> Segmentation:
    """Return the most plausible symbols in `mask`.

    Raises:
        NoForegroundError: `mask` is blank, or contains only dots and dashes.
        UserError: It contains more than MAX_DIGIT_COUNT digits.
    """
    components = sorted(find_components(mask), key=lambda component: -component.area)
    if not components:
        raise NoForegroundError(BLANK_IMAGE_MESSAGE)
    min_area = MIN_AREA * min(c.stroke_width for c in components[:2]) ** 2
    components = [c for c in components[:MAX_COMPONENT_COUNT] if c.area >= min_area]
    lines, stray_components = group_into_lines(components)
    if not lines:
        raise NoForegroundError("There are only dots and dashes so far, and no digits.")
    # A wide component counts as several touching digits.
    digit_count = sum(max(1, b.width // b.height) for line in lines for b in line.bodies)
    if digit_count > MAX_DIGIT_COUNT:
        raise UserError(
            f"The image must contain at most {MAX_DIGIT_COUNT} digits; got {digit_count:,}."
        )
    compute_cost = partial(_compute_digit_cost, get_segmentation_model(model))
    bodies = [body for line in lines for body in line.bodies]
    if len(bodies) == 2:
        # They may be the upper and lower halves of one digit, such as the loops of an 8.
        whole = Component.merge([c for line in lines for c in line.components])
        if (
            max(body.height for body in bodies) < 0.75 * whole.height
            and get_box_gap(bodies[0].box, bodies[1].box) < 0.07 * whole.height
            and whole.width < whole.height
            and compute_cost(whole) < 1
        ):
            lines = [Line([whole], slope=0)]
    return Segmentation([segment_line(line, compute_cost) for line in lines], stray_components)


def get_segmentation_model(model: Model) -> Model:
    """Return the default model for any digit model, so that all of them read the same boxes."""
    return _load_default_model() if model.has_digit_data else model


def classify_component(model: Model, component: Component) -> Prediction:
    """Classify only the pixels of `component`, since a slanted neighbor may overlap its box."""
    return _classify_mask(model, component.mask.shape, np.packbits(component.mask).tobytes())


@lru_cache(maxsize=1)
def _load_default_model() -> Model:
    return load_model(DEFAULT_MODEL_NAME)


@lru_cache(maxsize=2048)  # while one digit is being drawn, the others do not change
def _classify_mask(model: Model, shape: tuple[int, ...], packed_mask: bytes) -> Prediction:
    bits = np.unpackbits(np.frombuffer(packed_mask, np.uint8), count=math.prod(shape))
    image = crop_and_center(bits.reshape(shape) * np.uint8(255), "digit").image
    return model.predict_batch(image[None])[0]


def _compute_digit_cost(model: Model, component: Component) -> float:
    prediction = classify_component(model, component)
    novelty = max(0, CLEAR_INLIER_SCORE - prediction.inlier_score)
    return NOVELTY_WEIGHT * novelty - math.log(prediction.probability)
