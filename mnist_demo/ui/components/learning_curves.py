"""Learning curves: one metric over the course of training, for one or more models."""

from collections.abc import Sequence
from typing import NamedTuple

import altair as alt
import numpy as np

from mnist_demo.models.history import HistoryPoint, downsample_history, smooth_values
from mnist_demo.ui.components.charts import Columns, cache_chart_spec, show_chart
from mnist_demo.ui.components.colors import TEXT_COLOR
from mnist_demo.ui.components.markup import show_html

METRIC_TITLES = {"loss": "Loss", "accuracy": "Accuracy", "mse": "Mean squared error"}
_COLUMN_TYPES = {"line": str, "model": str, "color": str, "split": str, "x": float, "value": float}


class Curve(NamedTuple):
    title: str
    color: str
    points: Sequence[HistoryPoint]


def show_learning_curves(
    curves: Sequence[Curve],
    metric: str = "accuracy",
    *,
    x_axis: str = "step",
    split_names: Sequence[str] = ("validation",),
    log_x: bool = False,
    log_y: bool = False,
    smoothing: float = 0.0,
    x_max: int | None = None,
    y_max: int | None = None,
    height: int = 260,
) -> None:
    """Show a line chart with one line per curve and split.

    Args:
        curves: The training history of each model.
        metric: A key of `METRIC_TITLES`.
        x_axis: "step" or "seconds".
        split_names: "train", "validation" or both.
        log_x: Whether the x axis is logarithmic.
        log_y: Whether the y axis is logarithmic.
        smoothing: The smoothing factor, from 0 (none) to 1.
        x_max: A fixed end for the x axis, so that it does not rescale during a run.
        y_max: A fixed end for the y axis; larger values are clipped.
        height: The height in pixels.
    """
    rows = []
    for curve_index, curve in enumerate(curves):
        history = downsample_history(curve.points)
        for split_name in split_names:
            line_id = f"{curve_index} {split_name}"
            points = [point for point in history if metric in point.get_metrics(split_name)]
            values = [point.get_metrics(split_name)[metric] for point in points]
            for point, value in zip(points, smooth_values(values, smoothing), strict=True):
                x = point.step if x_axis == "step" else point.elapsed_seconds
                if (x > 0 or not log_x) and (value > 0 or not log_y):
                    rows.append((line_id, curve.title, curve.color, split_name, x, value))
    columns: Columns = {
        name: np.array([row[index] for row in rows], dtype)
        for index, (name, dtype) in enumerate(_COLUMN_TYPES.items())
    }
    spec = _build_line_chart(metric, x_axis, log_x, log_y, x_max, y_max, height)
    show_chart(spec, columns, f"{METRIC_TITLES[metric]} against {x_axis}")


def show_legend(curves: Sequence[Curve], include_splits: bool = False) -> None:
    """Show each curve's color and, with `include_splits`, the line style of each split."""
    entries = [(f"4px solid {curve.color}", curve.title) for curve in curves]
    if include_splits:
        entries += [("2px dashed", "train"), ("2px solid", "validation")]
    spans = (t'<span><i style="border-top:{border}"></i>{name}</span>' for border, name in entries)
    show_html(t'<div class="legend">{spans}</div>')


@cache_chart_spec
def _build_line_chart(
    metric: str,
    x_axis: str,
    log_x: bool,
    log_y: bool,
    x_max: int | None,
    y_max: int | None,
    height: int,
) -> alt.Chart:
    is_fraction = metric == "accuracy"
    x_scale = alt.Scale(type="log" if log_x else "linear", nice=False)
    if x_max:
        x_scale.domain = [int(log_x), x_max]
    y_scale = alt.Scale(type="log" if log_y else "linear", nice=not log_y)
    if is_fraction or y_max:
        y_scale = alt.Scale(domain=[0, y_max or 1])
    y_format = "%" if is_fraction else ",.3~r"
    return (
        alt.Chart(height=height)
        .mark_line(strokeWidth=3, point=alt.OverlayMarkDef(size=14), clip=bool(y_max))
        .encode(
            x=alt.X("x:Q", title=x_axis, scale=x_scale).axis(
                tickCount=4, format=",~f", grid=False, titlePadding=2, labelPadding=6
            ),
            y=alt.Y("value:Q", title=None, scale=y_scale).axis(format=y_format, tickCount=5),
            color=alt.Color("color:N", scale=None),
            detail="line:N",
            strokeDash=alt.StrokeDash("split:N", legend=None).scale(
                domain=["validation", "train"], range=[[1, 0], [5, 4]]
            ),
            opacity=alt.Opacity("split:N", legend=None).scale(
                domain=["validation", "train"], range=[1, 0.6]
            ),
            tooltip=[
                "model:N",
                "split:N",
                alt.Tooltip("x:Q", title=x_axis),
                alt.Tooltip("value:Q", title=metric, format=".2%" if is_fraction else ".4g"),
            ],
        )
        .configure_axis(labelColor=TEXT_COLOR, labelFontSize=13)
    )
