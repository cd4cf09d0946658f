"""The message for a damaged class database, with the teacher's way to continue the lesson."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from mnist_demo.classroom.submissions import set_aside_damaged_database
from mnist_demo.datasets.drawing_database import DamagedDatabaseError
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.text import display_errors, escape_markdown, show_notification
from mnist_demo.ui.session_state import get_user


@contextmanager
def display_database_errors() -> Iterator[None]:
    """Catch errors as `display_errors` does, and offer to set a damaged database aside."""
    with display_errors():
        try:
            yield
        except DamagedDatabaseError as error:
            st.error(escape_markdown(str(error)))
            if not get_user().is_teacher:
                st.caption("The teacher can start a new class. Reload the page after that.")
                return
            show_action_button(
                "Set it aside and start a new class",
                _set_aside_database,
                key="set_aside",
                type="primary",
            )
            st.caption(
                "The file is renamed and kept. Models and imported datasets stay as they are."
            )


def _set_aside_database() -> None:
    if path := set_aside_damaged_database(get_user()):
        show_notification(f"The damaged file is kept in the data directory, as {path.name}.")
