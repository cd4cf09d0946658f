"""The dashboard of a run at one step: its curves, and the network's predictions at that step."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from mnist_demo.array_types import ImageArray
from mnist_demo.models.history import HistoryPoint, decode_weight_images
from mnist_demo.ui.components.colors import apply_diverging_colormap
from mnist_demo.ui.components.gallery import show_gallery, show_images
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.probability_bars import show_probability_chart
from mnist_demo.ui.session_state import SelectedImage, is_simple_view, open_inside_page
from mnist_demo.ui.train.metric_charts import show_metric_charts
from mnist_demo.ui.train.run_view import RunView
from mnist_demo.ui.train.training_images import show_training_images
from mnist_demo.ui.train.weight_statistics import show_weight_statistics

_WEIGHT_CONTRAST_GAIN = 1.8  # few weights are near the maximum magnitude


def show_run_status(title: str, details: str, is_form_result: bool = True) -> None:
    """Show one line of status text, with a badge if the run's settings are not the form's."""
    badge = "" if is_form_result else t"<mark>other settings</mark>"
    show_html(t'<p class="run-status">{badge}{title} <span>{details}</span></p>')


def show_dashboard(run_view: RunView, history: Sequence[HistoryPoint]) -> None:
    """Show a run at the last point of `history`, which is empty before the run starts."""
    point = history[-1] if history else None
    with st.container(key="dashboard", horizontal=True, gap="medium"):
        with st.container(gap="xsmall"):
            show_metric_charts(run_view, history)
            if point and run_view.directory:
                show_training_images(run_view.directory, run_view.classes)
            if point and point.weight_images:
                _show_class_weights(run_view, point)
        with st.container(gap="xsmall"):
            _show_validation_predictions(run_view, point)
    if run_view.drawing is not None:
        _show_drawing_probabilities(run_view, run_view.drawing, point)
    if history and not is_simple_view():
        expander = st.expander(
            "Each layer's weights over time", key="weight_statistics", on_change="rerun"
        )
        if expander.open:
            with expander:
                show_weight_statistics(history, run_view.step_count, run_view.color)


def _show_class_weights(run_view: RunView, point: HistoryPoint) -> None:
    """Show a single-layer model's weights as images: it has one weight per pixel and class."""
    weights = _WEIGHT_CONTRAST_GAIN * decode_weight_images(point.weight_images)
    with st.container(key="class_weights", gap="xxsmall"):
        show_images(zip(run_view.classes, map(apply_diverging_colormap, weights), strict=False))
        st.caption("What each class looks for: ink on blue counts for it, and on orange against.")


def _show_drawing_probabilities(
    run_view: RunView, drawing: ImageArray, point: HistoryPoint | None
) -> None:
    probabilities = None
    if point and point.drawing_probabilities:
        probabilities = np.array(point.drawing_probabilities)
    with st.container(gap="xsmall", width=760):
        show_html(t'<p class="metric-title">One drawing, as the model learns</p>')
        with st.container(horizontal=True, wrap=False):
            with st.container(width="content"):
                show_images([("", drawing)], size=96)
            show_probability_chart(run_view.classes, probabilities, run_view.color, height=240)
        st.caption("It is what you had on Draw when the run began, or else an example.")


def _show_validation_predictions(run_view: RunView, point: HistoryPoint | None) -> None:
    if run_view.tracked_samples is None:
        return
    images, labels = run_view.tracked_samples
    predicted_labels = point.predicted_labels[: len(labels)] if point else []
    is_correct = [
        predicted_label == label
        for predicted_label, label in zip(predicted_labels, labels, strict=False)
    ]
    captions = [run_view.classes[label] for label in predicted_labels] or ["?"] * len(labels)
    correct_count = sum(is_correct) if point else "?"
    show_html(t'<p class="metric-title">Right <b>{correct_count}</b> of {len(labels)}</p>')
    clicked_index = show_gallery(
        images, "validation_gallery", captions, is_correct, size=46, max_columns=8
    )
    st.caption("Some validation images, with its answer under each.")
    if clicked_index is not None:
        open_inside_page(SelectedImage(images[clicked_index], f"Validation image {clicked_index}"))
