"""The accuracy and loss charts of a run, with other runs overlaid for comparison."""

from collections.abc import Sequence

import numpy as np
import streamlit as st
from markupsafe import Markup

from mnist_demo.models.history import HistoryPoint
from mnist_demo.models.registry import list_model_cards, load_history
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.learning_curves import (
    METRIC_TITLES,
    Curve,
    show_learning_curves,
    show_legend,
)
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.session_state import SessionState, is_simple_view, state
from mnist_demo.ui.train.loss_description import describe_loss
from mnist_demo.ui.train.run_view import RunView
from mnist_demo.ui.train.widget_binding import bind_widget

MAX_OVERLAY_COUNT = 5
_EMPTY_LOSS_AXIS_MAX = 3  # a chart without data needs an explicit domain to draw its axis
_METRIC_CAPTIONS = {
    "accuracy": "Validation images are never trained on, so they show what it has really learned.",
    "loss": "",  # `describe_loss` writes it from the curve
    "mse": "How far its probabilities lie from the one-hot label.",
}


def show_metric_charts(run_view: RunView, history: Sequence[HistoryPoint]) -> None:
    """Show one chart for each metric in `history`, then the legend and the chart options."""
    curves = [Curve(run_view.title, run_view.color, history), *_load_overlay_curves(run_view)]
    last_steps = [curve.points[-1].step for curve in curves if curve.points]
    x_max = max([run_view.step_count, *last_steps])
    recorded_metrics = history[0].validation_metrics if history else ("accuracy", "loss")
    metrics = [metric for metric in _METRIC_CAPTIONS if metric in recorded_metrics]
    # The settings or the training images must fit a 720p screen together with the charts.
    recipe = run_view.recipe
    alters_images = recipe and (recipe.distortion or recipe.label_noise or recipe.generated)
    height = 190 if state.is_settings_open or alters_images else 250
    for column, metric in zip(st.columns(len(metrics)), metrics, strict=True):
        with column, st.container(gap=None):
            _show_metric_chart(curves, metric, x_max, height)
    with st.container(horizontal=True, vertical_alignment="center"):
        show_legend(curves, include_splits=True)
        if not is_simple_view():
            _show_chart_options()


def _load_overlay_curves(run_view: RunView) -> list[Curve]:
    """Return the selected overlays, or else the baseline that shows the effect of a change."""
    model_cards, overlay_names = list_model_cards()[0], state.overlay_model_names
    overlay_cards = [model_card for model_card in model_cards if model_card.name in overlay_names]
    if overlay_cards:
        return [
            Curve(model_card.title, get_model_color(model_card), load_history(model_card.name))
            for model_card in overlay_cards
            if model_card.id != run_view.model_id
        ]
    baseline_card = run_view.baseline_card
    if baseline_card and baseline_card in model_cards:
        history = load_history(baseline_card.name)
        points = [point for point in history if point.step <= run_view.step_count]
        return [Curve(f"{baseline_card.title} (unchanged)", get_model_color(baseline_card), points)]
    return []


def _show_metric_chart(curves: Sequence[Curve], metric: str, x_max: int, height: int) -> None:
    latest_value = _render_latest_value(curves[0].points, metric)
    show_html(t'<p class="metric-title">{METRIC_TITLES[metric]} {latest_value}</p>')
    log_y = state.is_loss_log_scale and metric != "accuracy"
    y_max, caption = None, _METRIC_CAPTIONS[metric] or describe_loss(curves[0].points)
    if metric == "loss" and not log_y:
        losses = _collect_losses(curves)
        if not losses:
            y_max = _EMPTY_LOSS_AXIS_MAX
        # On an axis scaled to one outlier, a loss that never improves appears to fall to zero.
        elif max(losses) > (axis_limit := 2 ** int(np.log2(max(4 * np.median(losses), 8)))):
            y_max = axis_limit
            caption += f" The peak, {max(losses):,.0f}, is off the chart."
    show_learning_curves(
        curves,
        metric,
        split_names=("train", "validation"),
        log_x=state.is_step_log_scale,
        log_y=log_y,
        smoothing=state.curve_smoothing,
        x_max=x_max,
        y_max=y_max,
        height=height,
    )
    st.caption(caption)


def _collect_losses(curves: Sequence[Curve]) -> list[float]:
    return [
        metrics["loss"]
        for curve in curves
        for point in curve.points
        for metrics in (point.train_metrics, point.validation_metrics)
        if metrics
    ]


def _render_latest_value(history: Sequence[HistoryPoint], metric: str) -> Markup:
    if not history:
        return Markup("<b>?</b>")
    point = history[-1]
    if metric != "accuracy":
        return format_html(t"<b>{point.validation_metrics[metric]:,.3g}</b>")
    markup = format_html(t"<b>{point.validation_metrics[metric]:.1%}</b>")
    if point.train_metrics:  # the gap between train and validation accuracy reveals overfitting
        markup += format_html(t"<span>train {point.train_metrics[metric]:.1%}</span>")
    return markup


def _show_chart_options() -> None:
    model_cards = list_model_cards()[0]
    titles = {model_card.name: model_card.title for model_card in model_cards if model_card.recipe}
    overlay_names = [name for name in state.overlay_model_names if name in titles]
    with st.popover("Charts", icon=":material/tune:", type="tertiary"):
        st.multiselect(
            "Overlay earlier runs",
            list(titles),
            overlay_names,
            format_func=titles.__getitem__,
            max_selections=MAX_OVERLAY_COUNT,
            **bind_widget("overlay_selector", overlay_names, SessionState.overlay_model_names.set),
        )
        st.slider(
            "Smoothing",
            0.0,
            0.9,
            step=0.1,
            key=SessionState.curve_smoothing.key,
            persist_state="session",
        )
        st.toggle(
            "Log scale for the loss",
            key=SessionState.is_loss_log_scale.key,
            persist_state="session",
        )
        st.toggle(
            "Log scale for steps", key=SessionState.is_step_log_scale.key, persist_state="session"
        )
