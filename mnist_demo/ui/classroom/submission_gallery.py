"""The "Wall" view: a live gallery of submissions with predictions, and each model's accuracy."""

import math
from collections.abc import Sequence

import streamlit as st

from mnist_demo.classroom.evaluation import (
    evaluate_models_on_class,
    is_trained_on_class,
    predict_drawings,
)
from mnist_demo.datasets.drawing_database import (
    ClassroomSnapshot,
    Drawing,
    count_writers,
    get_drawing_database,
    stack_images,
)
from mnist_demo.models.model_card import ModelCard
from mnist_demo.ui.classroom.database_errors import display_database_errors
from mnist_demo.ui.classroom.moderation import (
    SUBMISSION_CAPTION,
    show_drawing_editor,
    show_flagged_drawings,
    show_review_toggle,
)
from mnist_demo.ui.classroom.scoreboard import show_scoreboard
from mnist_demo.ui.components.gallery import show_gallery
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.selectors import rerun_if_deleted
from mnist_demo.ui.components.text import escape_markdown, format_count, format_model_name
from mnist_demo.ui.session_state import (
    SelectedImage,
    SessionState,
    get_user,
    open_inside_page,
    state,
)

PAGE_SIZE = 45
# The teacher's page is projected, so it needs low latency. Students poll less, to limit the load.
TEACHER_REFRESH_SECONDS = 1
STUDENT_REFRESH_SECONDS = 5


def show_submission_gallery(model_card: ModelCard) -> None:
    """Show the submissions with the predictions of `model_card`, and refresh them periodically."""
    interval = TEACHER_REFRESH_SECONDS if get_user().is_teacher else STUDENT_REFRESH_SECONDS
    st.fragment(_show_current_snapshot, run_every=interval)(model_card)


def _show_current_snapshot(model_card: ModelCard) -> None:
    rerun_if_deleted([model_card])
    with display_database_errors():
        snapshot = get_drawing_database().read_current_snapshot()
        with st.container(key="submissions_and_scores", horizontal=True, gap="medium"):
            with st.container(key="submissions", gap="xsmall"):
                _show_submissions(model_card, snapshot)
            with st.container(key="class_scores", gap="xsmall"):
                # Beside the gallery, so that opening the editor does not shift the thumbnails.
                with st.container(key="drawing_editor"):
                    if get_user().is_teacher:
                        show_drawing_editor(snapshot)
                _show_class_scores(model_card, snapshot)


def _show_submissions(model_card: ModelCard, snapshot: ClassroomSnapshot) -> None:
    drawings_text = format_count(len(snapshot.accepted_drawings), "drawing")
    writers_text = format_count(count_writers(snapshot.accepted_drawings), "writer")
    with st.container(key="wall_header", horizontal=True, vertical_alignment="center"):
        show_html(t'<p class="summary-title">{drawings_text} <span>{writers_text}</span></p>')
        st.toggle("Only mistakes", key=SessionState.is_misclassified_only.key)
        if not get_user().is_teacher:
            st.toggle("Only mine", key=SessionState.is_own_only.key)
    gallery_container = st.container(gap="xsmall")  # filled last: it depends on the toggle below
    is_reviewing = get_user().is_teacher and show_review_toggle(snapshot)
    with gallery_container:
        if is_reviewing:
            show_flagged_drawings(snapshot)
        else:
            _show_accepted_drawings(model_card, snapshot)


def _show_accepted_drawings(model_card: ModelCard, snapshot: ClassroomSnapshot) -> None:
    """Show one page of the accepted drawings, newest first."""
    drawings, is_misclassified_only = snapshot.accepted_drawings, state.is_misclassified_only
    if state.is_own_only:
        writer_id = get_user().id
        drawings = [drawing for drawing in drawings if drawing.writer_id == writer_id]
    predicted_labels = predict_drawings(model_card, snapshot, drawings)
    predictions = [
        (drawing, predicted_label)
        for drawing, predicted_label in zip(drawings, predicted_labels, strict=True)
        if not is_misclassified_only or predicted_label != str(drawing.label)
    ][::-1]
    thumbnail_container = st.container(key="submission_thumbnails")
    page_number, page_count = 1, math.ceil(len(predictions) / PAGE_SIZE)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.caption(_format_gallery_caption(model_card, snapshot), width="stretch")
        if page_count > 1:
            page_number = st.pagination(page_count, max_visible_pages=1, key="submission_page")
    with thumbnail_container:
        if predictions:
            _show_thumbnails(predictions[(page_number - 1) * PAGE_SIZE : page_number * PAGE_SIZE])
        else:
            message = (
                "No mistakes so far." if drawings else "Drawings appear here as they are sent."
            )
            show_html(t'<div class="empty-state">{message}</div>')


def _show_thumbnails(predictions: Sequence[tuple[Drawing, str]]) -> None:
    """Show (drawing, predicted label) pairs. A click opens the editor, or Inside for a student."""
    drawings = [drawing for drawing, _ in predictions]
    correct_mask = [label == str(drawing.label) for drawing, label in predictions]
    captions = [
        predicted_label if is_correct else f"{drawing.label} → {predicted_label}"
        for (drawing, predicted_label), is_correct in zip(predictions, correct_mask, strict=True)
    ]
    images, drawing_ids = stack_images(drawings), [drawing.id for drawing in drawings]
    user = get_user()
    own_tag = "" if user.is_teacher else "you"  # the teacher's wall is the projector's
    clicked_id = show_gallery(
        images,
        "submission_gallery",
        captions,
        correct_mask,
        drawing_ids,
        selected_id=state.selected_drawing_id,
        size=54,
        max_columns=9,
        tags=[own_tag if drawing.writer_id == user.id else "" for drawing in drawings],
    )
    if clicked_id is None:
        return
    if user.is_teacher:
        state.selected_drawing_id = clicked_id
    else:
        open_inside_page(SelectedImage(images[drawing_ids.index(clicked_id)], SUBMISSION_CAPTION))


def _format_gallery_caption(model_card: ModelCard, snapshot: ClassroomSnapshot) -> str:
    title = escape_markdown(format_model_name(model_card.title))
    if is_trained_on_class(model_card, snapshot):
        return f"{title} has trained on many of these, so its ticks flatter it."
    hint = " Click one to edit it." if get_user().is_teacher else ""
    return f"{title} gave these answers; “4 → 9” is a 4 read as a 9.{hint}"


def _show_class_scores(selected_card: ModelCard, snapshot: ClassroomSnapshot) -> None:
    scores = evaluate_models_on_class(selected_card, snapshot)
    holdout_scores = [score for score in scores if is_trained_on_class(score.model_card, snapshot)]
    titles = [
        f"* {score.model_card.title}" if score in holdout_scores else score.model_card.title
        for score in scores
    ]
    show_html(t'<p class="summary-title">Who reads us best?</p>')
    show_scoreboard(scores, titles)
    st.caption("Bars are our writing, and the mark on each is MNIST: new writers are often harder.")
    if holdout_scores:
        drawings_text = format_count(holdout_scores[0].total_count, "drawing")
        st.caption(f"\\* Learned from us, so scored only on {drawings_text} that it never saw.")
