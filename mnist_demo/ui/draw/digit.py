"""Digit mode: classify one drawn digit or object while it is drawn."""

from string.templatelib import Template

import msgspec
import streamlit as st

from mnist_demo.errors import UserError
from mnist_demo.models.digit_recognition import RecognizedDigit, recognize_digit_strokes
from mnist_demo.models.model import Model
from mnist_demo.preprocessing.normalization import (
    NormalizedImage,
    PreprocessingStep,
    resize_without_cropping,
)
from mnist_demo.preprocessing.strokes import CANVAS_SIZE, Stroke, render_strokes
from mnist_demo.ui.components.canvas import (
    WIDE_CANVAS_SIZE,
    get_drawing,
)
from mnist_demo.ui.draw.actions import show_inside_button, show_label_popover, show_number_button
from mnist_demo.ui.draw.canvas_panel import show_canvas_panel
from mnist_demo.ui.draw.prediction import (
    render_hint,
    render_prediction,
    render_preprocessing_steps,
    show_prediction,
)
from mnist_demo.ui.live.view import LiveInput, Patches, check_models_registered, start_live_view
from mnist_demo.ui.session_state import SelectedImage, SessionState, state

_HINTS = {
    "digit": "Draw anywhere on the canvas, at any size.",
    "object": "Draw a filled shape, not an outline: a wide pen helps.",
}


def show_digit_mode(model: Model) -> None:
    view = start_live_view(
        "digit", render_digit, model, state.is_preprocessing_open, _is_resize_only()
    )
    with st.container(key="draw_grid"):
        show_canvas_panel("digit", model.model_card.framing)
        with show_prediction(model, view):
            show_number_button(_copy_drawing_to_number_mode)
        with st.container(key="area_actions", horizontal=True, vertical_alignment="center"):
            st.toggle(
                "How your drawing became 28×28",
                key=SessionState.is_preprocessing_open.key,
                persist_state="session",
                width="stretch",
            )
            show_label_popover(model)
            show_inside_button(_get_inspected_image)
        if state.is_preprocessing_open:
            with st.container(key="area_resize_only", gap=None):
                st.toggle(
                    "Just shrink the whole canvas",
                    key=SessionState.is_resize_only.key,
                    persist_state="session",
                )
                st.caption(
                    "Every training image was cropped and centered. Skip that and draw small in a "
                    "corner: the model has never seen ink there."
                )
            with st.container(key="area_steps"):
                view.show_html("steps")


def render_digit(
    live_input: LiveInput, model: Model, has_steps: bool, is_resize_only: bool
) -> Patches:
    """Render the prediction for the drawing and, if `has_steps`, its preprocessing steps."""
    if not live_input.is_pen_down:
        check_models_registered([model.model_card])
    result: RecognizedDigit | Template = render_hint(_HINTS[model.model_card.framing])
    try:
        if not live_input.is_blank:
            result = _recognize_drawing(live_input, model, is_resize_only)
    except UserError as error:
        if live_input.is_pen_down:
            raise
        result = render_hint(error, is_error=True)
    patches = dict(render_prediction(model, result, live_input.is_pen_down))
    if has_steps:
        normalized = None if isinstance(result, Template) else result.normalized
        patches["steps"] = render_preprocessing_steps(normalized, "drawing")
    return patches


def _is_resize_only() -> bool:
    # The toggle applies only while it is visible, so that poor predictions have a visible cause.
    return state.is_preprocessing_open and state.is_resize_only


def _recognize_drawing(
    live_input: LiveInput, model: Model, is_resize_only: bool
) -> RecognizedDigit:
    if is_resize_only:
        normalized = _resize_canvas(live_input.get_strokes())
    elif live_input.is_pen_down:  # skips the search for several digits, which only warns
        normalized = live_input.preprocess_with_steps(model.model_card.framing)
    else:
        return recognize_digit_strokes(model, live_input.get_strokes())
    return RecognizedDigit(model.predict_batch(normalized.image[None])[0], normalized, False)


def _resize_canvas(strokes: list[Stroke]) -> NormalizedImage:
    foreground = render_strokes(strokes)
    if not foreground.any():
        raise UserError("The canvas is blank.")
    image, steps = resize_without_cropping(foreground)
    return NormalizedImage(image, (PreprocessingStep("Your drawing", foreground), *steps))


def _get_inspected_image() -> SelectedImage | None:
    """Return the model's input, or None if Inside computes the same one from the drawing."""
    if not (_is_resize_only() and get_drawing().strokes):
        return None
    image = _resize_canvas(get_drawing().get_strokes()).image
    return SelectedImage(image, "Your drawing, just shrunk")


def _copy_drawing_to_number_mode() -> None:
    offset = (WIDE_CANVAS_SIZE[0] - CANVAS_SIZE) / 2
    centered_strokes = tuple(
        msgspec.structs.replace(stroke, points=tuple((x + offset, y) for x, y in stroke.points))
        for stroke in get_drawing().strokes
    )
    get_drawing("number").load(centered_strokes)
    state.is_number_from_photo = False
