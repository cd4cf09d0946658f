"""List every way to read a run of fragments as a symbol, each with a cost from its geometry.

A cost is a negative log-likelihood: 0 is typical, and each unit is about three times as rare.
Lengths are fractions of the line's digit height.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate

from mnist_demo.preprocessing.connected_components import get_box_gap
from mnist_demo.preprocessing.segmentation.components import Component
from mnist_demo.preprocessing.segmentation.cutting import Fragment
from mnist_demo.preprocessing.segmentation.lines import Line
from mnist_demo.preprocessing.segmentation.lookalikes import is_cross

MAX_FRAGMENTS_PER_SYMBOL = 8
MAX_SYMBOL_WIDTH = 2.2
CUT_COST = 1.0  # of separating touching symbols, before the cost of the cut's length
UNKNOWN_COST = 7.0


class SymbolKind(Enum):
    DIGIT = auto()
    POINT = auto()  # a decimal point or comma
    MINUS = auto()
    UNDERLINE = auto()
    NOISE = auto()
    UNKNOWN = auto()


@dataclass(slots=True)
class Candidate:
    """An edge of the segmentation graph: fragments `start` to `stop`, read as one symbol."""

    start: int
    stop: int
    kind: SymbolKind
    cost: float
    fragments: list[Fragment]
    is_scored: bool  # False until the classifier's cost is added to that of a digit

    @property
    def component(self) -> Component:
        return Component.merge([fragment.component for fragment in self.fragments])


def generate_candidates(fragments: list[Fragment], line: Line) -> list[Candidate]:
    """Return the candidates in order of `start`. Each fragment has at least one."""
    fragments, spans = _sort_fragments(fragments, line)
    boundary_costs = _compute_boundary_costs(fragments, spans, line)
    candidates = []
    for start, first in enumerate(fragments):
        for kind, cost in _interpret_mark(first, line, start == 0, start == len(fragments) - 1):
            cost += boundary_costs[start]
            candidates.append(Candidate(start, start + 1, kind, cost, [first], True))
        merge_cost = 0.0
        for stop in range(start + 1, min(start + MAX_FRAGMENTS_PER_SYMBOL, len(fragments)) + 1):
            run = fragments[start:stop]
            lefts, rights = zip(*spans[start:stop], strict=True)
            width = max(rights) - min(lefts)
            if len(run) > 1:
                merge_cost = _compute_merge_cost(run, line)
                if width > MAX_SYMBOL_WIDTH * line.digit_height:
                    break
            cost = boundary_costs[start] + merge_cost
            shape_cost = _compute_shape_cost(run, width, line)
            # Several fragments may be one unknown mark, but a whole line of digits may not.
            unknown_cost = cost + UNKNOWN_COST * max(1, width / line.digit_height)
            candidates.append(Candidate(start, stop, SymbolKind.UNKNOWN, unknown_cost, run, True))
            if shape_cost < UNKNOWN_COST:
                cost += shape_cost
                candidates.append(Candidate(start, stop, SymbolKind.DIGIT, cost, run, False))
    return candidates


def _sort_fragments(
    fragments: list[Fragment], line: Line
) -> tuple[list[Fragment], list[tuple[float, float]]]:
    """Return the fragments from left to right, and the deskewed span of each."""
    spans = [line.get_span(fragment.component) for fragment in fragments]
    keys: list[float] = []
    for index, (fragment, (left, right)) in enumerate(zip(fragments, spans, strict=True)):
        # The top stroke of a 5 may extend over the next digit, so its left end counts for more.
        is_flat = fragment.component.height < 0.4 * line.digit_height
        key = left + (0.25 if is_flat else 0.5) * (right - left)
        is_continuation = index > 0 and fragments[index - 1].source is fragment.source
        keys.append(max(key, keys[-1]) if is_continuation else key)
    sort_indices = sorted(range(len(fragments)), key=keys.__getitem__)
    return [fragments[index] for index in sort_indices], [spans[index] for index in sort_indices]


def _compute_boundary_costs(
    fragments: list[Fragment], spans: list[tuple[float, float]], line: Line
) -> list[float]:
    """Return the cost of starting a symbol at each fragment: strokes cut, and columns shared."""
    costs = [0.0] * len(fragments)
    previous_indices: dict[Component, int] = {}
    for index, fragment in enumerate(fragments):
        for boundary in range(previous_indices.get(fragment.source, index) + 1, index + 1):
            # The narrower a component is, the less likely it is to contain two symbols.
            narrowness = max(0, 1.2 - fragment.source.width / line.digit_height)
            costs[boundary] += CUT_COST + 0.6 * math.sqrt(fragment.cut_length) + 2 * narrowness
        previous_indices[fragment.source] = index
    # A point may lie under a digit, so only tall fragments count as overlapping.
    tall_spans = [
        span if fragment.component.height > 0.35 * line.digit_height else (1e9, -1e9)
        for fragment, span in zip(fragments, spans, strict=True)
    ]
    right_edges = list(accumulate((right for _, right in tall_spans), max))
    left_edges = list(accumulate((left for left, _ in reversed(tall_spans)), min))[::-1]
    for index in range(1, len(fragments)):
        overlap = (right_edges[index - 1] - left_edges[index]) / line.digit_height
        costs[index] += 4 * max(0, overlap - 0.05)
    return costs


def _compute_merge_cost(run: list[Fragment], line: Line) -> float:
    """Return a cost that grows with the gaps between the disconnected strokes in `run`."""
    sources = list(dict.fromkeys(fragment.source for fragment in run))
    dot_count = sum(source.size < 2.5 * line.stroke_width for source in sources)
    tall_count = sum(source.height > 0.85 * line.digit_height for source in sources)
    cost = dot_count + 1.5 * max(0, tall_count - 1)  # both are more often symbols of their own
    joined = [sources.pop()]
    while sources:  # Prim's algorithm
        gap, index = min(
            (source.compute_distance(other), index)
            for index, source in enumerate(sources)
            for other in joined
        )
        joined.append(sources.pop(index))
        cost += 0.2 + 8 * gap / line.digit_height
    return cost


def _compute_shape_cost(run: list[Fragment], width: float, line: Line) -> float:
    """Return the cost of a digit's being as small, tall or wide as `run`."""
    height = max(f.component.bottom for f in run) - min(f.component.top for f in run)
    if height < 1.8 * line.stroke_width:
        return UNKNOWN_COST
    relative_height = height / line.digit_height
    aspect_ratio = width / max(height, 0.5 * (height + line.digit_height))
    top, bottom = line.get_levels(run[0].component) if len(run) == 1 else (0, 1)
    is_cut = any(fragment.component is not fragment.source for fragment in run)
    return (
        (10 * max(0, 0.8 - relative_height) if is_cut else 6 * max(0, 0.7 - relative_height))
        + 12 * max(0, min(top - 0.4, bottom - 1))  # a comma hangs below the line
        + 4 * max(0, relative_height - 1.4)
        + 3 * max(0, aspect_ratio - 1)
        + 3 * max(0, width / height - 1.6)
    )


def _interpret_mark(
    fragment: Fragment, line: Line, is_first: bool, is_last: bool
) -> Iterator[tuple[SymbolKind, float]]:
    """Yield each kind of symbol other than a digit that `fragment` could be, with its cost."""
    mark = fragment.component
    if mark.height > 1.1 * line.digit_height or line.bodies == [mark]:
        return
    top, bottom = line.get_levels(mark)
    level = (top + bottom) / 2
    # The pen's width is subtracted, so that a dot has no size however wide the pen is.
    height = max(0, mark.height - line.stroke_width) / line.digit_height
    width = max(0, mark.width - line.stroke_width) / line.digit_height
    # The stroke length in excess of one straight stroke, which tells a small digit from a mark.
    excess_length = mark.area / mark.stroke_width - math.hypot(mark.height, mark.width)
    complexity_cost = 10 * max(0, excess_length / line.digit_height)
    is_whole = mark is fragment.source

    if max(height, width) < 0.15 and is_whole:
        # Neither a final period nor a dot near the top changes the value.
        yield SymbolKind.NOISE, 0.5 if is_last or level < 0.33 else 3
    if level > 0.25:
        # A comma is longer than a point, and the longer it is, the lower it must end.
        max_height = 0.22 + 1.5 * max(0, min(bottom - 0.92, top - 0.3))
        cost = 0.3 + 6 * max(0, 0.5 - level) + 15 * max(0, height - max_height)
        cost += 15 * max(0, width - max(0.22, 0.7 * min(height, max_height)))
        cost += complexity_cost * (max(height, width) > 0.2) + 2 * (not is_whole)
        for body in line.bodies:  # a mark inside a digit's box may be a piece of a broken stroke
            if body.left < mark.center_x < body.right and body is not fragment.source:
                cost += 7 * max(0, 0.25 - mark.compute_distance(body) / line.digit_height)
        yield SymbolKind.POINT, cost + 1.5 * is_first + 2 * is_last
    if width > 0.08 and height < min(0.7 * width, 0.5):
        cost = 0.3 + 6 * max(0, 0.2 - level) + 6 * max(0, height - 0.3) + 10 * max(0, 0.2 - width)
        gap = min(get_box_gap(mark.box, body.box) for body in line.bodies) / line.digit_height
        cost += complexity_cost + 6 * max(0, level - 1.1) + 3 * max(0, gap - 0.9)
        if not is_whole:  # the first stroke of a continental 1 also starts low on the left
            cost += 1.5 + 10 * max(0, level - 0.65) + 10 * max(0, height - 0.1)
        elif any(body.left < mark.center_x < body.right for body in line.bodies):
            cost += 4  # probably the detached crossbar of a 7
        if not is_first:  # the top stroke of a 5 and the foot of a 1 are far from the middle
            cost += 1 + 10 * max(0, abs(level - 0.55) - 0.2)
        is_below_digit = level > 0.9 and is_whole and _is_below_digit(mark, line)
        if not is_below_digit:
            yield SymbolKind.MINUS, cost
        else:
            yield SymbolKind.UNDERLINE, max(0, 4 - 2.5 * width)
    if is_whole and 0.2 < height < 0.85 and is_cross(mark):
        yield SymbolKind.UNKNOWN, 0.5


def _is_below_digit(mark: Component, line: Line) -> bool:
    return any(mark.left < body.center_x < mark.right for body in line.bodies if body is not mark)
