"""Charts of the distribution of one variable's weights during training."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import streamlit as st

from mnist_demo.models.history import HistoryPoint, downsample_history
from mnist_demo.ui.components.charts import cache_chart_spec, show_chart
from mnist_demo.ui.components.colors import TEXT_COLOR

MAX_HISTOGRAM_COUNT = 24


def show_weight_statistics(history: Sequence[HistoryPoint], step_count: int, color: str) -> None:
    """Show a variable selector, and the summary statistics and histograms of that variable."""
    variable_names = list(history[-1].weight_statistics)
    variable_name = st.selectbox("Weights", variable_names, filter_mode=None, width=260)
    points = downsample_history(history, max_count=MAX_HISTOGRAM_COUNT)
    steps = np.array([point.step for point in points])
    summaries = [point.weight_statistics[variable_name] for point in points]
    statistics = {
        "mean": [summary.mean for summary in summaries],
        "sd": [summary.std for summary in summaries],
        "min": [summary.min for summary in summaries],
        "max": [summary.max for summary in summaries],
    }
    counts = np.array([summary.histogram_counts for summary in summaries])
    bin_count = counts.shape[1]
    bin_edges = np.linspace(statistics["min"], statistics["max"], bin_count + 1, axis=1)
    histogram_columns = {
        "step": np.append(0, steps[:-1]).repeat(bin_count),
        "end_step": steps.repeat(bin_count),
        "bin_start": bin_edges[:, :-1].ravel(),
        "bin_end": bin_edges[:, 1:].ravel(),
        "relative_count": (counts / counts.max(axis=1, keepdims=True)).ravel(),
    }
    range_column, histogram_column = st.columns(2, gap="medium")
    with range_column:
        range_spec = _build_range_chart(step_count, color)
        show_chart(range_spec, {"step": steps, **statistics}, "The weights' spread")
        latest_values = ", ".join(f"{name} {values[-1]:.3g}" for name, values in statistics.items())
        st.caption(f"The mean, one s.d. either side, and the extremes. Now: {latest_values}.")
    with histogram_column:
        histogram_spec = _build_histogram_chart(step_count, color)
        show_chart(histogram_spec, histogram_columns, "Histograms of the weights")
        st.caption("A histogram for each moment: the stronger the color, the more weights.")


def _build_step_axis(step_count: int) -> alt.X:
    return alt.X("step:Q", title="step", scale=alt.Scale(domain=[0, step_count], nice=False))


@cache_chart_spec
def _build_range_chart(step_count: int, color: str) -> alt.TopLevelMixin:
    base = (
        alt.Chart()
        .transform_calculate(lower="datum.mean - datum.sd", upper="datum.mean + datum.sd")
        .encode(x=_build_step_axis(step_count))
    )
    return alt.layer(
        base.mark_area(color=color, opacity=0.15).encode(alt.Y("min:Q", title=None), y2="max:Q"),
        base.mark_area(color=color, opacity=0.45).encode(y="lower:Q", y2="upper:Q"),
        base.mark_line(color=TEXT_COLOR).encode(y="mean:Q"),
    ).properties(height=240)


@cache_chart_spec
def _build_histogram_chart(step_count: int, color: str) -> alt.Chart:
    return (
        alt.Chart(height=240)
        .mark_rect(color=color)
        .encode(
            x=_build_step_axis(step_count),
            x2="end_step:Q",
            y=alt.Y("bin_start:Q", title=None),
            y2="bin_end:Q",
            opacity=alt.Opacity("relative_count:Q", legend=None).scale(type="sqrt", range=[0, 1]),
        )
    )
