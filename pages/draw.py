"""Draw: what does the model predict for my handwriting?"""

import streamlit as st

from mnist_demo.ui.components.selectors import select_model
from mnist_demo.ui.components.tabs import bind_tab_to_url
from mnist_demo.ui.components.text import show_page_heading
from mnist_demo.ui.draw.digit import show_digit_mode
from mnist_demo.ui.session_state import SessionState

MODES = ["Digit", "Number", "Photo"]

with st.container(key="draw_header", horizontal=True, vertical_alignment="center"):
    show_page_heading("Draw", "Can a neural network read your handwriting?")
    bind_tab_to_url(SessionState.draw_mode, MODES)
    mode = st.segmented_control(
        "What to read",
        MODES,
        required=True,
        key=SessionState.draw_mode.key,
        label_visibility="collapsed",
        persist_state="session",
    )
    model = select_model()

# Photo preprocessing is imported on demand, so that it does not delay the first prediction.
if model and mode == "Number":
    from mnist_demo.ui.draw.number import show_number_mode

    show_number_mode(model)
elif model and mode == "Photo":
    from mnist_demo.ui.draw.photo import show_photo_mode

    show_photo_mode(model)
elif model:
    show_digit_mode(model)
