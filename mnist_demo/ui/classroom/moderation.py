"""The teacher's moderation controls: relabel or delete drawings, and accept flagged ones."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from mnist_demo.classroom.submissions import (
    accept_drawing,
    delete_drawing,
    delete_flagged_drawings,
    delete_writer_drawings,
    relabel_drawing,
)
from mnist_demo.datasets.drawing_database import ClassroomSnapshot, Drawing, stack_images
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.gallery import show_gallery, show_images
from mnist_demo.ui.components.text import display_errors, format_count
from mnist_demo.ui.session_state import (
    SelectedImage,
    SessionState,
    create_widget_field,
    get_user,
    open_inside_page,
    state,
)

MAX_VISIBLE_FLAGGED_DRAWINGS = 36
SUBMISSION_CAPTION = "A drawing from the wall"


def call_as_user(action: Callable[..., None], *arguments: Any) -> None:
    """Call `action(user, *arguments)` from a widget callback. `action` checks the permission."""
    with display_errors(in_callback=True):
        action(get_user(), *arguments)


def show_review_toggle(snapshot: ClassroomSnapshot) -> bool:
    """Return whether to show the flagged drawings.

    The toggle is off by default: the page is projected, and flagged drawings can be inappropriate.
    """
    if not snapshot.flagged_drawings:
        return False
    label = f"Review what did not look like a digit ({len(snapshot.flagged_drawings)})"
    return st.toggle(label, key=SessionState.is_reviewing_flagged.key)


def show_flagged_drawings(snapshot: ClassroomSnapshot) -> None:
    """Show the oldest flagged drawings. A click selects one for the editor."""
    drawings = snapshot.flagged_drawings[:MAX_VISIBLE_FLAGGED_DRAWINGS]
    clicked_id = show_gallery(
        stack_images(drawings),
        "flagged_gallery",
        captions=[f"{drawing.label}?" for drawing in drawings],
        ids=[drawing.id for drawing in drawings],
        selected_id=state.selected_drawing_id,
        size=54,
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            "These are off the wall and out of the dataset. Click one to accept or remove it.",
            width="stretch",
        )
        with st.popover("Remove these", key=f"remove_flagged_{drawings[0].id}"):
            st.write("Removing cannot be undone.")
            show_action_button(
                f"Remove {format_count(len(drawings), 'drawing')}",
                delete_flagged_drawings,
                get_user(),
                drawings[-1].id,
                key=f"remove_flagged_through_{drawings[-1].id}",
                type="primary",
            )
    if clicked_id is not None:
        state.selected_drawing_id = clicked_id


def show_drawing_editor(snapshot: ClassroomSnapshot) -> None:
    """Show the selected drawing, if there is one, with its moderation controls."""
    selected_id = state.selected_drawing_id
    drawing = next((drawing for drawing in snapshot.drawings if drawing.id == selected_id), None)
    if drawing is None or (drawing.is_flagged and not state.is_reviewing_flagged):
        return
    image = stack_images([drawing])[0]
    with st.container(key="selected_drawing", border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            show_images([("", image)], size=64)
            selected_image = SelectedImage(image, SUBMISSION_CAPTION)
            st.button(
                "Look inside", on_click=open_inside_page, args=(selected_image,), type="tertiary"
            )
            st.button("Close", on_click=_clear_selection, type="tertiary")
        _show_label_selector(drawing)
        with st.container(horizontal=True, gap="xsmall"):
            if drawing.is_flagged:
                show_action_button(
                    "Accept", _accept_and_deselect, drawing, key="accept_drawing", type="primary"
                )
            show_action_button("Remove", _delete_and_deselect, drawing, key="remove_drawing")
            _show_delete_writer_popover(drawing.writer_id, snapshot)


def _show_label_selector(drawing: Drawing) -> None:
    widget = create_widget_field(f"label_{drawing.id}", drawing.label)
    st.segmented_control(
        "It is meant to be",
        range(10),
        key=widget.key,
        required=True,
        width="stretch",
        on_change=lambda: _relabel_selected(drawing, widget.get()),
    )


# A request that was sent before the editor closed can still call its callbacks, so both of these
# check that their drawing is still selected.
def _relabel_selected(drawing: Drawing, label: int) -> None:
    if state.selected_drawing_id == drawing.id:
        call_as_user(relabel_drawing, drawing.id, label)


def _delete_and_deselect(drawing: Drawing) -> None:
    if state.selected_drawing_id == drawing.id:
        delete_drawing(get_user(), drawing.id)
        _clear_selection()


def _clear_selection() -> None:
    del state.selected_drawing_id


def _accept_and_deselect(drawing: Drawing) -> None:
    accept_drawing(get_user(), drawing.id)
    _clear_selection()


def _show_delete_writer_popover(writer_id: str, snapshot: ClassroomSnapshot) -> None:
    drawing_count = len(snapshot.get_writer_drawings(writer_id))
    with st.popover("Remove writer"):
        st.write(
            f"This writer has sent {format_count(drawing_count, 'drawing')}. "
            "Removing cannot be undone."
        )
        show_action_button(
            "Remove all of them",
            delete_writer_drawings,
            get_user(),
            writer_id,
            key="remove_writer",
            type="primary",
        )
