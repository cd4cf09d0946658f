"""Bars of class probabilities, on an axis that always runs from 0 to 100%.

There are two renderers: a Vega-Lite chart for a single prediction, and HTML for views with many,
since a browser renders sixty HTML bars faster than one chart.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from markupsafe import Markup

from mnist_demo.analysis.interpretability import find_top_classes
from mnist_demo.array_types import FloatArray
from mnist_demo.ui.components.charts import Columns, show_chart
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.components.text import format_probability

MAX_BARS = 12  # with more classes, only the most probable get a bar
_MIN_LABELED_PROBABILITY = 0.02
CHART_SPEC_PATH = Path(__file__).with_name("probability_chart.json")  # see probability_chart.py


def render_probability_bar(
    probability: float, color: str, min_labeled_probability: float = 0.0
) -> Markup:
    """Return one HTML bar, with its percentage if that is at least `min_labeled_probability`."""
    label = _format_bar_label(probability, min_labeled_probability)
    css_class = "label-inside" if probability > 0.55 else ""
    return format_html(
        t'<span class="probability-bar {css_class}" '
        t'style="--probability:{probability:.1%}; --color:{color}">{label}</span>'
    )


def render_probability_bars(
    classes: Sequence[str],
    probabilities: FloatArray | None,
    color: str,
    annotations: Sequence[str] = (),
) -> Markup:
    """Return an HTML bar for each class.

    Args:
        classes: The class names.
        probabilities: One value per class, or None for empty bars.
        color: The CSS color of the bars.
        annotations: Text to show beside each class name, if any.
    """
    values, is_top_class = _prepare_probabilities(classes, probabilities)
    top_label = values.argmax() if is_top_class.any() else None
    rows = (
        t'<div class="{"top-class" if label == top_label else ""}"><b>{classes[label]}</b>'
        t"<small>{annotations[label] if annotations else ''}</small>"
        t"{render_probability_bar(values[label], color, _MIN_LABELED_PROBABILITY)}</div>"
        for label in find_top_classes(values, MAX_BARS)
    )
    return format_html(t'<div class="probability-bars">{rows}</div>')


def show_probability_chart(
    classes: Sequence[str], probabilities: FloatArray | None, color: str, height: int = 300
) -> None:
    """Show a bar chart. With `probabilities=None` it is empty, so the layout does not shift."""
    spec = build_probability_spec(classes, color, font_size=17 if height >= 300 else 13)
    columns = get_bar_columns(classes, probabilities)
    show_chart(spec, columns, "The probability of each class", height=height)


def build_probability_spec(classes: Sequence[str], color: str, font_size: int = 17) -> str:
    """Return the specification of a bar chart, whose data comes from `get_bar_columns`."""
    max_name_length = min(max(map(len, classes)), 14)
    axis_width = round(font_size * 0.55 * max_name_length) + 10
    values = {"barColor": color, "fontSize": font_size, "axisWidth": axis_width}
    parameters = [{"name": name, "value": value} for name, value in values.items()]
    return json.dumps(json.loads(CHART_SPEC_PATH.read_bytes()) | {"params": parameters})


def get_bar_columns(classes: Sequence[str], probabilities: FloatArray | None) -> Columns:
    """Return a bar chart's data. With `probabilities=None` every bar is empty."""
    values, is_top_class = _prepare_probabilities(classes, probabilities)
    labels = np.arange(len(classes))
    if len(classes) > MAX_BARS:
        labels = np.argsort(-values, kind="stable")[:MAX_BARS]
    return {
        "class": [classes[label] for label in labels.tolist()],
        "probability": values[labels].astype(float),
        "label": [_format_bar_label(value, _MIN_LABELED_PROBABILITY) for value in values[labels]],
        "is_top_class": is_top_class[labels],
    }


def _prepare_probabilities(
    classes: Sequence[str], probabilities: FloatArray | None
) -> tuple[FloatArray, np.ndarray]:
    """Return the probabilities, or zeros for None, and a mask of the most probable class."""
    values = np.zeros(len(classes), np.float32) if probabilities is None else probabilities
    return values, (values == values.max()) & (values > 0)


def _format_bar_label(probability: float, min_labeled_probability: float) -> str:
    return format_probability(probability) if probability >= min_labeled_probability else ""
