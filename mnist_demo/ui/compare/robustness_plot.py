"""The plot of accuracy against one distortion, below its slider."""

from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from mnist_demo.analysis.comparison import Comparison
from mnist_demo.analysis.robustness import (
    DISTORTIONS,
    compute_robustness_curve,
)
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.markup import format_html


def render_robustness_plot(comparison: Comparison, distortion_name: str, level: float) -> Markup:
    """Render accuracy against distortion level as SVG, which loads faster than five Vega charts.

    The slider above the plot is its x axis, and a dashed vertical line marks `level`.
    """
    distortion = DISTORTIONS[distortion_name]
    level_range = distortion.levels[0], distortion.levels[-1]
    x_coordinates = np.interp(distortion.levels, level_range, (0, 100))
    paths, markers = [], []
    for model in comparison.models:
        accuracies = compute_robustness_curve(model, comparison.dataset, distortion_name)
        color = get_model_color(model.model_card)
        points = " ".join(
            f"{x:.1f},{100 - 100 * y:.1f}" for x, y in zip(x_coordinates, accuracies, strict=True)
        )
        paths.append(t'<path d="M{points}" stroke="{color}" vector-effect="non-scaling-stroke"/>')
        accuracy = np.interp(level, distortion.levels, accuracies)
        tooltip = f"{model.model_card.title}: about {accuracy:.0%} at {level:g}{distortion.unit}"
        markers.append(
            t'<i style="bottom:{accuracy:.1%}; background:{color}" title="{tooltip}"></i>'
        )
    # The viewBox has a vertical margin of 2, so that a line at 0% or 100% is not clipped.
    svg = format_html(
        t'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 -2 100 104" '
        t'preserveAspectRatio="none" fill="none" stroke-width="2.5" stroke-linejoin="round">'
        t"{paths}</svg>"
    )
    alt_text = f"Accuracy against {distortion_name.lower()}"
    return format_html(
        t'<div class="robustness-plot"><small>100%</small><small>50%</small><small>0%</small>'
        t'<img src="data:image/svg+xml,{quote(svg)}" alt="{alt_text}">'
        t'<span style="left:{np.interp(level, level_range, (0, 100)):.1f}%">{markers}</span></div>'
    )
