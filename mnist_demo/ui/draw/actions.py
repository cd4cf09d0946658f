"""The buttons that pass the input on: to the class's drawings, to Inside or to Number mode."""

from collections.abc import Callable

import streamlit as st

from mnist_demo.classroom.evaluation import is_digit_model
from mnist_demo.classroom.submissions import submit_drawing
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.preprocessing.strokes import preprocess_strokes
from mnist_demo.ui.components.canvas import get_drawing
from mnist_demo.ui.components.text import display_errors
from mnist_demo.ui.session_state import (
    SelectedImage,
    SessionState,
    get_user,
    open_inside_page,
    state,
)


@st.fragment
def show_label_popover(model: Model) -> None:
    """Show the popover that adds the drawing to the class's drawings, for a digit model."""
    if not is_digit_model(model.model_card):
        return
    with st.popover(
        "That was a…",
        type="tertiary",
        icon=":material/groups:",
        key=SessionState.is_label_popover_open.key,
        on_change="rerun",
    ):
        st.pills(
            "Add it to the class's drawings as",
            range(10),
            key=SessionState.submitted_label.key,
            on_change=_handle_label_change,
            required=True,  # otherwise a second tap would deselect the label before it is read
        )


@st.fragment
def show_inside_button(get_image: Callable[[], SelectedImage | None]) -> None:
    """Show a button that opens Inside. `get_image` is called at the click, with all strokes."""

    def inspect_input() -> None:
        with display_errors(in_callback=True):
            open_inside_page(get_image())

    st.button(
        "Look inside", on_click=inspect_input, type="tertiary", icon=":material/network_node:"
    )


def show_number_button(copy_input: Callable[[], None]) -> None:
    """Show a button that opens Number mode. The stylesheet hides it unless digits are several."""

    def open_number_mode() -> None:
        copy_input()
        state.draw_mode = "Number"

    st.button("Read as a number", on_click=open_number_mode, key="read_as_number", type="primary")


def _handle_label_change() -> None:
    label = state.submitted_label
    state.submitted_label, state.is_label_popover_open = None, False
    if label is not None:
        with display_errors(in_callback=True):
            _submit_labeled_drawing(label)


def _submit_labeled_drawing(label: int) -> None:
    drawing = get_drawing()
    if drawing.strokes and all(stroke.is_example for stroke in drawing.strokes):
        raise UserError("That is one of our examples: clear it and draw your own.")
    # Preprocess again: the displayed prediction may be of the uncropped, resized canvas.
    image = preprocess_strokes(drawing.get_strokes(), "digit").image
    if state.last_submission and state.last_submission[0] == drawing.strokes:
        if (previous_label := state.last_submission[1]) != label:
            raise UserError(f"That drawing was already sent as {previous_label}: draw another.")
        return  # a double tap
    result = submit_drawing(get_user(), image, label)
    state.last_submission = drawing.strokes, label
    if result.is_flagged:
        st.toast("Sent. It does not look like a digit, so the teacher sees it first.")
    else:
        st.toast(f"Your {label} is on the Classroom wall.", icon=":material/check:")
