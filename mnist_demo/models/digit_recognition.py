"""Recognize one digit or object, and detect input that contains several digits instead."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mnist_demo.array_types import ImageArray, MaskArray
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model, Prediction
from mnist_demo.models.number_segmentation import CLEAR_INLIER_SCORE, get_segmentation_model
from mnist_demo.models.number_symbols import read_symbols
from mnist_demo.preprocessing.connected_components import count_components, find_mask_box
from mnist_demo.preprocessing.image_io import ImageSource
from mnist_demo.preprocessing.normalization import NoForegroundError, NormalizedImage
from mnist_demo.preprocessing.pipeline import InputWithContext, preprocess_with_context
from mnist_demo.preprocessing.strokes import Stroke, preprocess_strokes

SEVERAL_DIGITS_REASON = "There are several digits, and this reads only one."
MINUS_SIGN_REASON = "There is a minus sign, and this reads only one digit."


class RecognizedDigit(NamedTuple):
    """A prediction, with the preprocessing steps that produced its input."""

    prediction: Prediction
    normalized: NormalizedImage
    has_several_digits: bool  # or a minus sign: the input should be read as a number


def recognize_digit(model: Model, source: ImageSource) -> RecognizedDigit:
    """Preprocess and classify one drawing or photo.

    Args:
        model: A model with any framing.
        source: A path, a binary file, a Pillow image or an array.

    Example:
        >>> recognize_digit(load_model("handwriting"), "forty-two.jpg").has_several_digits
        True
    """
    normalized, extract_writing = preprocess_with_context(source, model.model_card.framing)
    return classify_inputs(model, [(normalized, extract_writing)])[0]


def recognize_digit_strokes(model: Model, strokes: Sequence[Stroke]) -> RecognizedDigit:
    """Preprocess and classify the strokes on the canvas."""
    normalized = preprocess_strokes(strokes, model.model_card.framing)
    return classify_inputs(model, [(normalized, lambda: normalized.steps[0].image > 0)])[0]


def has_several_digits(model: Model, foreground: ImageArray) -> bool:
    """Return whether `foreground`, bright on black, contains more than one digit."""
    return bool(_describe_number(model, lambda: foreground > 127))


def classify_inputs(model: Model, inputs: Sequence[InputWithContext]) -> list[RecognizedDigit]:
    """Classify the results of `preprocess_with_context`, and check each for several digits."""
    predictions = model.predict_batch([normalized.image for normalized, _ in inputs])
    results = []
    for prediction, (normalized, extract_writing) in zip(predictions, inputs, strict=True):
        is_clear = prediction.inlier_score >= CLEAR_INLIER_SCORE
        reason = _describe_number(model, extract_writing, is_clear) if extract_writing else ""
        if reason:
            prediction = replace(prediction, unsure=True, reason=reason)
        results.append(RecognizedDigit(prediction, normalized, bool(reason)))
    return results


def _describe_number(
    model: Model, extract_writing: Callable[[], MaskArray], is_clear_digit: bool = False
) -> str:
    """Return a sentence if the writing is a number rather than one digit, and otherwise ""."""
    if model.model_card.framing != "digit":
        return ""
    try:
        mask = extract_writing()
        if not mask.any():
            return ""
        mask = mask[find_mask_box(mask)]
        is_connected = count_components(mask) == 1
        # Most input is one component that is too narrow for two digits, which needs no search.
        if is_connected and mask.shape[1] < (1.3 if is_clear_digit else 0.6) * len(mask):
            return ""
        lines, _ = read_symbols(get_segmentation_model(model), mask)
    except NoForegroundError:
        return ""
    except UserError:  # more than MAX_DIGIT_COUNT
        return SEVERAL_DIGITS_REASON
    digits = [symbol for line in lines for symbol in line if symbol.prediction]
    if all(digit.unsure for digit in digits) and is_connected:
        return ""  # probably a letter or a scribble, which the novelty detector reports
    if len(digits) > 1:
        return SEVERAL_DIGITS_REASON
    has_minus_sign = any(line[0].label == "-" and not line[0].unsure for line in lines)
    return MINUS_SIGN_REASON if has_minus_sign and not is_connected else ""
