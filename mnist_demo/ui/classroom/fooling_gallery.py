"""The teacher's side of the "fool it" round: the picks on the projector, and their review."""

import math
from collections.abc import Sequence

import streamlit as st

from mnist_demo.classroom.fooling import (
    FoolingAttempt,
    delete_fooling_attempt,
    list_fooling_attempts,
    set_attempt_picked,
)
from mnist_demo.datasets.drawing_database import stack_images
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import DEFAULT_MODEL_NAME
from mnist_demo.ui.classroom.database_errors import display_database_errors
from mnist_demo.ui.classroom.invitation import render_qr_code
from mnist_demo.ui.classroom.moderation import call_as_user
from mnist_demo.ui.classroom.round_kinds import describe_attempt
from mnist_demo.ui.classroom.submission_gallery import TEACHER_REFRESH_SECONDS
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.gallery import get_clicked_id, show_gallery
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import escape_markdown, format_count
from mnist_demo.ui.session_state import (
    SelectedImage,
    SessionState,
    get_user,
    open_inside_page,
    state,
)
from mnist_demo.ui.urls import build_page_url

PAGE_SIZE = 48
_PICKS_KEY, _REVIEW_KEY = "fooling_picks", "fooling_review"


def show_fooling_invitation(join_url: str, model_card: ModelCard) -> None:
    """Show a QR code that opens the round against the model `model_card`."""
    query = {} if model_card.name == DEFAULT_MODEL_NAME else {"model": model_card.name}
    qr_code = render_qr_code(build_page_url(join_url, "Classroom", query | {"tab": "fool-it"}))
    show_html(t'<div class="invitation"><p>Scan to fool it</p>{qr_code}</div>')
    st.markdown(
        "Draw a digit that people can read and the model "
        f"“{escape_markdown(model_card.title)}” cannot.",
        text_alignment="center",
    )


@st.fragment(run_every=TEACHER_REFRESH_SECONDS)
def show_fooling_gallery() -> None:
    """Show the teacher's picks or, during a review, every attempt that fooled a model."""
    with st.container(key="fooling_gallery", gap="xsmall"), display_database_errors():
        if (attempt_id := get_clicked_id(_REVIEW_KEY)) is not None:
            call_as_user(set_attempt_picked, attempt_id, True)
        if (attempt_id := attempt_id or get_clicked_id(_PICKS_KEY)) is not None:
            state.selected_attempt_id = attempt_id

        attempts = list_fooling_attempts()
        successes = [attempt for attempt in attempts if attempt.is_successful]
        with st.container(horizontal=True, vertical_alignment="center"):
            show_html(
                t'<p class="summary-title">{len(successes):,} fooled it '
                t"<span>of {format_count(len(attempts), 'attempt')}</span></p>"
            )
            # Off by default: the page is projected, and an attempt can be inappropriate.
            is_reviewing = st.toggle("Review and pick", key=SessionState.is_reviewing_attempts.key)
        picks = [attempt for attempt in successes if attempt.is_picked]
        visible = successes[::-1] if is_reviewing else picks
        if not visible:
            message = (
                "Switch on “Review and pick” to choose what the class sees here."
                if successes
                else "Nobody has fooled it yet. These drawings stay out of the class's dataset."
            )
            show_html(t'<div class="empty-state">{message}</div>')
        elif is_reviewing:
            _show_review(visible)
        else:
            _show_attempts(visible, _PICKS_KEY, size=110, max_columns=4 if len(visible) <= 4 else 6)
            st.caption("Can you read them? “4 → 9” is a 4 that the model read as a 9.")
        for attempt in visible:
            if attempt.id == state.selected_attempt_id:
                _show_attempt_actions(attempt)


def _show_review(attempts: Sequence[FoolingAttempt]) -> None:
    thumbnail_container = st.container()
    page_number, page_count = 1, math.ceil(len(attempts) / PAGE_SIZE)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Click those that people can read, then switch the review off.", width="stretch")
        if page_count > 1:
            page_number = st.pagination(page_count, max_visible_pages=1, key="attempt_page")
    with thumbnail_container:
        page = attempts[(page_number - 1) * PAGE_SIZE : page_number * PAGE_SIZE]
        _show_attempts(page, _REVIEW_KEY, size=54, max_columns=12)


def _show_attempts(
    attempts: Sequence[FoolingAttempt], key: str, size: int, max_columns: int
) -> None:
    show_gallery(
        stack_images(attempts),
        key,
        captions=[f"{attempt.label} → {attempt.predicted_label}" for attempt in attempts],
        ids=[attempt.id for attempt in attempts],
        selected_id=state.selected_attempt_id,
        size=size,
        max_columns=max_columns,
        tags=["picked" if attempt.is_picked and key == _REVIEW_KEY else "" for attempt in attempts],
    )


def _show_attempt_actions(attempt: FoolingAttempt) -> None:
    user = get_user()
    image = SelectedImage(stack_images([attempt])[0], f"Meant as {attempt.label}, to fool a model")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(escape_markdown(describe_attempt(attempt, "this")), width="stretch")
        st.button("Look inside", on_click=open_inside_page, args=(image,), type="tertiary")
        if attempt.is_picked:
            show_action_button("Unpick", set_attempt_picked, user, attempt.id, False, key="unpick")
        show_action_button("Remove", delete_fooling_attempt, user, attempt.id, key="remove_attempt")
