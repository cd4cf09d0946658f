"""The prediction panel of Digit and Photo mode: the label, the model's input and the bars."""

from collections.abc import Iterator
from contextlib import contextmanager
from string.templatelib import Template

import numpy as np
import streamlit as st

from mnist_demo.array_types import IMAGE_SIZE
from mnist_demo.models.digit_recognition import RecognizedDigit
from mnist_demo.models.model import Model
from mnist_demo.preprocessing.normalization import NormalizedImage
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.gallery import render_figure
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.components.probability_bars import build_probability_spec, get_bar_columns
from mnist_demo.ui.components.text import format_probability, has_long_class_names
from mnist_demo.ui.live.view import LiveView, Patches

_BLANK_IMAGE = np.zeros((IMAGE_SIZE, IMAGE_SIZE), np.uint8)


def render_hint(text: object, is_error: bool = False) -> Template:
    return t'<p class="hint {"error" if is_error else ""}">{text}</p>'


def render_prediction(
    model: Model, result: RecognizedDigit | Template, is_pen_down: bool = False
) -> Patches:
    """Render the slots of `show_prediction`. The layout is the same with and without a result.

    Args:
        model: The classifier.
        result: Its prediction, or the hint to show in place of one.
        is_pen_down: Whether the drawing is unfinished, so that a warning would be premature.
    """
    if isinstance(result, Template):
        label, message, image, probabilities = "", result, _BLANK_IMAGE, None
    else:
        prediction = result.prediction
        label, image, probabilities = prediction.label, prediction.image, prediction.probabilities
        message = _render_confidence(result, prediction.unsure and not is_pen_down)
    figure = render_figure(image, "What the model saw", 140)
    is_busy = "true" if is_pen_down else "false"  # a screen reader waits for the final frame
    return {
        "verdict": t"<span>{label}</span>",
        "details": t'<div class="prediction-details" aria-live="polite" aria-busy="{is_busy}">'
        t"{message}{figure}</div>",
        "bars": get_bar_columns(model.classes, probabilities),
    }


@contextmanager
def show_prediction(model: Model, view: LiveView) -> Iterator[None]:
    """Show the slots of `render_prediction`. Elements of the `with` block go below the label."""
    has_long_names = has_long_class_names(model.classes)
    with st.container(key="area_prediction_long_names" if has_long_names else "area_prediction"):
        with st.container(key="verdict"):
            view.show_html("verdict")
        view.show_html("details")
        yield
    with st.container(key="area_bars"):
        with st.container(key="probabilities", height="stretch"):
            spec = build_probability_spec(model.classes, get_model_color(model.model_card))
            view.show_chart("bars", spec, "The probability of each class", height="stretch")
        st.caption(
            "The bars always add up to 100%, so the model must favor something.",
            help="Softmax turns the network's raw scores into positive numbers that sum to one.",
        )


def render_preprocessing_steps(normalized: NormalizedImage | None, input_name: str) -> Template:
    """Render each step's image or, without an input, a hint that mentions `input_name`."""
    if normalized is None:
        return render_hint(f"The steps appear here once there is a {input_name} to read.")
    figures = [render_figure(image, caption) for caption, image in normalized.steps]
    arrow = format_html(t'<span class="arrow">→</span>')
    return t'<div class="image-row">{arrow.join(figures)}</div>'


def _render_confidence(result: RecognizedDigit, is_unsure: bool) -> Template:
    percentage = format_probability(result.prediction.probability)
    if not is_unsure:
        return t"<p><b>{percentage}</b> probability</p>"
    css_class = "several-digits" if result.has_several_digits else ""
    reason = result.prediction.reason
    return t'<p><b>{percentage}</b> <span class="unsure {css_class}">{reason}</span></p>'
