"""Choose the segmentation of a line that both its geometry and a classifier support best.

The boundaries between fragments are the nodes of a graph, and each candidate symbol is an edge.
The cheapest path from the first node to the last reads the line.
"""

import math
from collections.abc import Callable

from mnist_demo.preprocessing.segmentation.candidates import (
    CUT_COST,
    Candidate,
    SymbolKind,
    generate_candidates,
)
from mnist_demo.preprocessing.segmentation.components import Component
from mnist_demo.preprocessing.segmentation.cutting import Fragment, cut_component
from mnist_demo.preprocessing.segmentation.lines import Line
from mnist_demo.preprocessing.segmentation.underlines import remove_underline

MAX_SEARCH_ROUNDS = 25  # bounds the time that a scribble can take
TOUCHING_UNDERLINE_COST = 3.0

type DigitCostFunction = Callable[[Component], float]  # 0 for a clear digit, and never negative


def segment_line(line: Line, compute_digit_cost: DigitCostFunction) -> tuple[Line, list[Candidate]]:
    """Return `line`, without any underline that touches it, and its symbols from left to right."""
    path = _search_line(line, compute_digit_cost)
    if _sum_costs(path) > TOUCHING_UNDERLINE_COST:
        parts = [part for c in line.components for part in remove_underline(c) or [c]]
        if parts != line.components:
            other_line = Line(parts, line.slope, is_underline_removed=True)
            other_path = _search_line(other_line, compute_digit_cost)
            if _sum_costs(other_path) + TOUCHING_UNDERLINE_COST < _sum_costs(path):
                return other_line, other_path
    return line, path


def _search_line(line: Line, compute_digit_cost: DigitCostFunction) -> list[Candidate]:
    """Search with whole components, then again with cuts through those that read badly."""
    fragments = [Fragment(component, component) for component in line.components]
    path = _find_best_path(generate_candidates(fragments, line), compute_digit_cost)
    suspects = {
        fragment.source
        for symbol in path
        if symbol.cost > CUT_COST and symbol.kind in (SymbolKind.DIGIT, SymbolKind.UNKNOWN)
        for fragment in symbol.fragments
        if fragment.source in line.bodies and fragment.source.width > 0.5 * line.digit_height
    }
    if not suspects:
        return path
    fragments = [
        fragment
        for c in line.components
        for fragment in (cut_component(c, line) if c in suspects else [Fragment(c, c)])
    ]
    cut_path = _find_best_path(generate_candidates(fragments, line), compute_digit_cost)
    return min(path, cut_path, key=_sum_costs)


def _find_best_path(
    candidates: list[Candidate], compute_digit_cost: DigitCostFunction
) -> list[Candidate]:
    """Find the cheapest path, and run the classifier only on candidates that could be on it.

    The classifier can only raise a cost, so a cheapest path that is fully scored is optimal.
    """
    for _ in range(MAX_SEARCH_ROUNDS):
        path = _find_shortest_path(candidates)
        if all(candidate.is_scored for candidate in path):
            return path
        for candidate in path:
            if not candidate.is_scored:
                candidate.cost += compute_digit_cost(candidate.component)
                candidate.is_scored = True
    return _find_shortest_path([candidate for candidate in candidates if candidate.is_scored])


def _find_shortest_path(candidates: list[Candidate]) -> list[Candidate]:
    """Run the Viterbi algorithm on `candidates`, which are sorted by `start`."""
    node = candidates[-1].stop
    costs = [0.0] + [math.inf] * node
    best_edges: dict[int, Candidate] = {}
    for candidate in candidates:
        if (cost := costs[candidate.start] + candidate.cost) < costs[candidate.stop]:
            costs[candidate.stop], best_edges[candidate.stop] = cost, candidate
    path = []
    while node:
        path.append(best_edges[node])
        node = path[-1].start
    return path[::-1]


def _sum_costs(path: list[Candidate]) -> float:
    return sum(candidate.cost for candidate in path)
