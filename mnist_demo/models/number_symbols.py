"""Label each symbol of a segmented number, and give a reason for each that may be wrong."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mnist_demo.array_types import MaskArray
from mnist_demo.models.model import Model, Prediction
from mnist_demo.models.number_segmentation import (
    Segmentation,
    classify_component,
    get_segmentation_model,
    segment_number,
)
from mnist_demo.preprocessing.connected_components import BoundingBox
from mnist_demo.preprocessing.segmentation.candidates import Candidate, SymbolKind
from mnist_demo.preprocessing.segmentation.components import Component
from mnist_demo.preprocessing.segmentation.lines import Line
from mnist_demo.preprocessing.segmentation.lookalikes import is_superscript, score_operator

UNKNOWN_LABEL = "?"
UNKNOWN_MARK_REASON = "There is a mark that is not a digit, a decimal point or a minus sign."
UNCLEAR_DIGIT_REASON = "One of the marks does not look like a digit."
STROKE_REASON = "A stroke could be a slash or a parenthesis rather than a 1."
SUPERSCRIPT_REASON = "A digit is raised like an exponent."
TOUCHING_REASON = "Some marks run together, so they may be divided wrongly."
AMBIGUOUS_REASON = "A small mark could be read in more than one way."
FRACTION_REASON = "A bar between two lines makes this a fraction or a sum, not one number."
SYNTAX_REASON = "A point or a minus sign is where a number cannot have one."

MAX_DIGIT_OPERATOR_SCORE = 1.7  # up to this, a stroke keeps its label and is only unsure
MAX_SURE_DIGIT_COST = 3.5
MAX_SURE_MARK_COST = 2.0
_MARK_LABELS = {SymbolKind.POINT: ".", SymbolKind.MINUS: "-"}


class Symbol(NamedTuple):
    """A digit, a decimal point, a minus sign or an unknown mark."""

    box: BoundingBox
    label: str  # a class of the model, ".", "-" or "?"
    prediction: Prediction | None  # only a digit has one
    unsure: bool
    reason: str = ""  # why it is unsure


def read_symbols(model: Model, mask: MaskArray) -> tuple[list[list[Symbol]], list[Symbol]]:
    """Return the symbols of each line in `mask`, and the unknown marks outside the lines."""
    segmentation = segment_number(model, mask)
    lines = [_check_syntax(list(_read_line(model, *line))) for line in segmentation.lines]
    stray_symbols = [
        *(_make_unknown_symbol(component) for component in segmentation.stray_components),
        *(_make_unknown_symbol(bar, FRACTION_REASON) for bar in _find_fraction_bars(segmentation)),
    ]
    return [line for line in lines if line], stray_symbols


def _read_line(model: Model, line: Line, path: list[Candidate]) -> Iterator[Symbol]:
    digits = {c.start: c.component for c in path if c.kind is SymbolKind.DIGIT}
    predictions = {start: _classify_digit(model, digit) for start, digit in digits.items()}
    ambiguous_sources = _find_ambiguous_sources(line, path, predictions)
    for candidate in path:
        if digit := digits.get(candidate.start):
            other_digits = [other for other in digits.values() if other is not digit]
            operator_score = score_operator(digit, other_digits) if model.has_digit_data else 0
            if operator_score > MAX_DIGIT_OPERATOR_SCORE:
                yield _make_unknown_symbol(digit)
                continue
            prediction = predictions[candidate.start]
            reason = ""
            if prediction.unsure:
                reason = UNCLEAR_DIGIT_REASON
            elif operator_score > 1:
                reason = STROKE_REASON
            elif is_superscript(digit, line):
                reason = SUPERSCRIPT_REASON
            elif (
                candidate.cost > MAX_SURE_DIGIT_COST
                or any(fragment.source in ambiguous_sources for fragment in candidate.fragments)
                # Removing an underline also removes the base of a 2 that lies on it.
                or (prediction.label == "7" and line.is_underline_removed)
            ):
                reason = TOUCHING_REASON
            yield Symbol(digit.box, prediction.label, prediction, bool(reason), reason)
        elif label := _MARK_LABELS.get(candidate.kind):
            reason = AMBIGUOUS_REASON if candidate.cost > MAX_SURE_MARK_COST else ""
            yield Symbol(candidate.component.box, label, None, bool(reason), reason)
        elif candidate.kind is SymbolKind.UNKNOWN:
            yield _make_unknown_symbol(candidate.component)


def _classify_digit(model: Model, digit: Component) -> Prediction:
    segmentation_model = get_segmentation_model(model)
    prediction = classify_component(segmentation_model, digit)  # cached by the search
    if model.name == segmentation_model.name:
        return prediction
    return model.predict_batch(prediction.image[None])[0]


def _find_ambiguous_sources(
    line: Line, path: list[Candidate], predictions: dict[int, Prediction]
) -> set[Component]:
    """Return the components that were cut up, yet may be one letter: M gives 11, and R gives 12."""
    symbol_counts, one_counts = Counter[Component](), Counter[Component]()
    for candidate in path:
        sources = {fragment.source for fragment in candidate.fragments}
        symbol_counts.update(sources)
        if candidate.start in predictions and predictions[candidate.start].label == "1":
            one_counts.update(sources)
    return {
        source
        for source, symbol_count in symbol_counts.items()
        if symbol_count > 1 and (one_counts[source] > 1 or source.width < line.digit_height)
    }


def _check_syntax(symbols: list[Symbol]) -> list[Symbol]:
    """Flag the points and minus signs in `symbols` unless they form one number."""
    pattern = "".join("0" if symbol.prediction else symbol.label for symbol in symbols)
    if re.fullmatch(r"-?(?:[0?]*\.)?[0?]+", pattern):
        return symbols
    return [
        symbol._replace(unsure=True, reason=SYNTAX_REASON) if character in ".-" else symbol
        for symbol, character in zip(symbols, pattern, strict=True)
    ]


def _find_fraction_bars(segmentation: Segmentation) -> Iterator[Component]:
    """Yield the underlines that have digits directly below them as well."""
    for index, (line, path) in enumerate(segmentation.lines):
        bodies = [body for lower, _ in segmentation.lines[index + 1 :] for body in lower.bodies]
        for bar in (c.component for c in path if c.kind is SymbolKind.UNDERLINE):
            if any(
                bar.left < body.center_x < bar.right
                and body.top - bar.bottom < 0.7 * line.digit_height
                for body in bodies
            ):
                yield bar


def _make_unknown_symbol(mark: Component, reason: str = UNKNOWN_MARK_REASON) -> Symbol:
    return Symbol(mark.box, UNKNOWN_LABEL, None, True, reason)
