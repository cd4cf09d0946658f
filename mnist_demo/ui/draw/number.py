"""Number mode: segment a drawn or photographed number, and classify each digit."""

from string.templatelib import Template

import streamlit as st

from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.number_recognition import (
    RecognizedNumber,
    Symbol,
    check_digit_model,
    recognize_number,
    recognize_number_strokes,
)
from mnist_demo.ui.components.canvas import WIDE_CANVAS_SIZE
from mnist_demo.ui.components.colors import INCORRECT_COLOR, get_model_color
from mnist_demo.ui.components.gallery import encode_data_url, render_figure
from mnist_demo.ui.components.probability_bars import render_probability_bars
from mnist_demo.ui.draw.canvas_panel import show_canvas_panel
from mnist_demo.ui.draw.photo import recognize_photo, show_photo_input
from mnist_demo.ui.draw.prediction import render_hint
from mnist_demo.ui.live.view import (
    LiveInput,
    LiveView,
    Patches,
    check_models_registered,
    start_live_view,
)
from mnist_demo.ui.session_state import SessionState, state

_UNKNOWN_LABEL = "?"
_CAPTION = "The model never sees the number: it reads each box alone, as one digit."


def show_number_mode(model: Model) -> None:
    input_column, prediction_column = st.columns(2, gap="medium")
    with input_column, st.container(key="number_input"):
        if state.is_number_from_photo:
            with st.container(key="number_photo"):
                show_photo_input()
                result = recognize_photo(recognize_number, model, "Choose a photo of a number.")
            view = LiveView(_render_number(model, result))
        else:
            show_canvas_panel("number", "digit")
            view = start_live_view("number", render_drawn_number, model, drawing_name="number")
        st.toggle(
            "From a photo", key=SessionState.is_number_from_photo.key, persist_state="session"
        )
    with prediction_column, st.container(key="number_prediction", height="stretch"):
        with st.container(key="verdict"):
            view.show_html("verdict")
        view.show_html("number_details")
    with st.container(key="probabilities"):
        view.show_html("digit_bars")


def render_drawn_number(live_input: LiveInput, model: Model) -> Patches:
    """Render the number on the canvas: its text, its boxes and each digit's bars."""
    if not live_input.is_pen_down:
        check_models_registered([model.model_card])
    try:
        check_digit_model(model)
        if live_input.is_blank:
            return _render_number(model, render_hint("Write several digits, like 42 or −3.14."))
        number = recognize_number_strokes(model, live_input.get_strokes(), WIDE_CANVAS_SIZE)
    except UserError as error:
        if live_input.is_pen_down:
            raise
        return _render_number(model, render_hint(error, is_error=True))
    return _render_number(model, _remove_warnings(number) if live_input.is_pen_down else number)


def _remove_warnings(number: RecognizedNumber) -> RecognizedNumber:
    """Return `number` without warnings or unknown marks, which half a stroke often causes."""
    lines = [
        [symbol._replace(unsure=False) for symbol in line if symbol.label != _UNKNOWN_LABEL]
        for line in number.lines
    ]
    return RecognizedNumber([line for line in lines if line], number.image, reason="")


def _render_number(model: Model, result: RecognizedNumber | Template) -> Patches:
    if isinstance(result, Template):
        return {"verdict": t"<span></span>", "number_details": result, "digit_bars": t""}
    color = get_model_color(model.model_card)
    warning = t'<span class="unsure">{result.reason}</span>' if result.unsure else t""
    height, width = result.image.shape[:2]
    boxes = [_render_bounding_box(symbol, height, width, color) for symbol in result.symbols]
    columns = [
        t"<div>{render_figure(prediction.image, size=44)}"
        t"{render_probability_bars(model.classes, prediction.probabilities, color)}</div>"
        for symbol in result.symbols
        if (prediction := symbol.prediction)
    ]
    return {
        "verdict": t"<span>{result.text}</span>",
        "number_details": t'<p class="number-warning" aria-live="polite">{warning}</p>'
        t'<div class="bounding-boxes" style="--aspect-ratio:{width / height:.3f}">'
        t'<img src="{encode_data_url(result.image)}" alt="The number, with each digit boxed">'
        t"{boxes}</div>",
        "digit_bars": t'<div class="digit-predictions">{columns}</div>'
        t'<p class="number-caption">{_CAPTION}</p>',
    }


def _render_bounding_box(symbol: Symbol, height: int, width: int, color: str) -> Template:
    """Render a labeled box, positioned in percentages of an image of `height` and `width`."""
    rows, columns = symbol.box
    inset = (
        f"{rows.start / height:.2%} {1 - columns.stop / width:.2%} "
        f"{1 - rows.stop / height:.2%} {columns.start / width:.2%}"
    )
    label = symbol.label.removesuffix(_UNKNOWN_LABEL) + _UNKNOWN_LABEL * symbol.unsure
    box_color = INCORRECT_COLOR if symbol.unsure else color
    return t'<div style="inset:{inset}; --color:{box_color}"><b>{label}</b></div>'
