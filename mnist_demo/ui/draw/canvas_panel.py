"""The canvas of Digit and Number mode, with its buttons and pen settings."""

import streamlit as st

from mnist_demo.array_types import Framing
from mnist_demo.preprocessing.strokes import CANVAS_SIZE
from mnist_demo.ui.components.canvas import WIDE_CANVAS_SIZE, show_canvas, show_canvas_toolbar
from mnist_demo.ui.session_state import SessionState, state


@st.fragment
def show_canvas_panel(drawing_name: str, framing: Framing) -> None:
    """Show the canvas for `drawing_name`, "digit" or "number", with examples for `framing`."""
    is_wide, is_erasing = drawing_name == "number", state.is_eraser_active
    show_canvas(
        "number_canvas" if is_wide else "canvas",
        drawing_name,
        WIDE_CANVAS_SIZE if is_wide else (CANVAS_SIZE, CANVAS_SIZE),
        rerun_on_stroke=False,
        rerun_on_clear=is_erasing,  # Clear also turns the eraser off
        is_erasing=is_erasing,
    )
    show_canvas_toolbar(framing, drawing_name)
    label = "Eraser" if is_erasing else "Pen"
    with st.container(key="area_pen"), st.popover(label, key="pen_settings", width="stretch"):
        SessionState.stroke_width.initialize()
        st.slider("Pen width", 2, 48, key=SessionState.stroke_width.key, persist_state="session")
        st.toggle("Eraser", key=SessionState.is_eraser_active.key)
