"""The typed state of one browser session, shared by all pages.

    state.model_name = "mlp"                                       # read and write a field
    st.toggle("Slow motion", key=SessionState.is_slow_motion.key)  # bind a widget to a field
    del state.model_name                                           # restore the default

Values are stored in `st.session_state` under the field's name, so Streamlit's rules for widget
keys apply. `query_params.LINK_PARAMETERS` lists the fields that a lesson link carries.
"""

import streamlit as st

from mnist_demo.classroom.authentication import User
from mnist_demo.ui.connections import identify_session
from mnist_demo.ui.session_state.classroom import ClassroomFields
from mnist_demo.ui.session_state.compare import CompareFields
from mnist_demo.ui.session_state.dataset import DatasetFields
from mnist_demo.ui.session_state.draw import DrawFields
from mnist_demo.ui.session_state.field import Field, create_widget_field
from mnist_demo.ui.session_state.inside import InsideFields
from mnist_demo.ui.session_state.shared import SelectedImage, SharedFields, ViewMode
from mnist_demo.ui.session_state.train import TrainFields

__all__ = [
    "Field",
    "SelectedImage",
    "SessionState",
    "ViewMode",
    "create_widget_field",
    "get_user",
    "is_simple_view",
    "open_inside_page",
    "state",
]


class SessionState(
    SharedFields,
    DrawFields,
    DatasetFields,
    TrainFields,
    CompareFields,
    InsideFields,
    ClassroomFields,
):
    """The fields of the current session. Instances hold no data, so all sessions share `state`."""

    __slots__ = ()  # assigning to a misspelled field raises AttributeError


state = SessionState()


def get_user() -> User:
    """Return the session's user, identified from the request on the first call."""
    if state.user is None:
        state.user = identify_session()
    return state.user


def is_simple_view() -> bool:
    """Return whether the lesson link hides the advanced controls."""
    return state.view_mode == "simple"


def open_inside_page(image: SelectedImage | None, model_name: str | None = None) -> None:
    """Switch to the Inside page. Call it from `on_click`, before the model selector is created.

    Args:
        image: The image to inspect, or None for the drawing.
        model_name: The model to select, or None to keep the current one.
    """
    state.selected_image = image
    if model_name:
        state.model_name = model_name
    st.switch_page("pages/inside.py")
