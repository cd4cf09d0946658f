"""The form that prompts for one digit at a time, and ends each round of ten with its result."""

import time
from contextlib import suppress
from string.templatelib import Template

import streamlit as st

from mnist_demo.classroom.rounds import ROUND_LENGTH, choose_next_digit
from mnist_demo.datasets.drawing_database import get_drawing_database, stack_images
from mnist_demo.errors import UserError, format_error
from mnist_demo.preprocessing.strokes import preprocess_strokes
from mnist_demo.ui.classroom.round_kinds import RoundKind, RoundResult
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.canvas import clear_drawing, get_drawing, show_canvas
from mnist_demo.ui.components.gallery import render_figure, show_images
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.components.selectors import rerun_if_deleted
from mnist_demo.ui.components.text import display_errors
from mnist_demo.ui.session_state import get_user, state
from mnist_demo.ui.session_state.classroom import RoundProgress

DRAWING_NAME, CANVAS_KEY = "class", "class_canvas"
CLASS_CHECK_SECONDS = 10
DOUBLE_TAP_SECONDS = 2  # for this long after Send, a blank canvas is not worth an error


def show_submission_form(round_kind: RoundKind) -> None:
    """Show the prompt and the canvas, or the result of the round that has just ended."""
    _show_round(round_kind)
    _rerun_if_class_changed(round_kind.name)


@st.fragment
def _show_round(round_kind: RoundKind) -> None:
    with st.container(key="submission_form", gap="xsmall"), display_errors():
        snapshot = get_drawing_database().read_current_snapshot()
        progress = _get_progress(round_kind.name, snapshot.version.id)
        labels = [drawing.label for drawing in round_kind.list_drawings(snapshot)]
        # The teacher may have removed some, in which case the round ends a second time.
        progress.dismissed_result_count = min(progress.dismissed_result_count, len(labels))
        if len(labels) % ROUND_LENGTH == 0 and len(labels) > progress.dismissed_result_count:
            rerun_if_deleted([round_kind.model.model_card])
            _show_result(round_kind.get_result(snapshot), progress, len(labels))
            return
        if progress.requested_digit is None:
            progress.requested_digit = choose_next_digit(get_user().id, labels)
        show_html(_render_prompt(round_kind.prompt, progress.requested_digit, len(labels)))
        show_canvas(CANVAS_KEY, DRAWING_NAME, rerun_on_stroke=False)
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            st.button("Clear", on_click=clear_drawing, args=(DRAWING_NAME,), width=90)
            show_action_button(
                "Send",
                _submit_canvas,
                round_kind,
                progress,
                progress.requested_digit,
                key="send",
                debounce_seconds=0,
                type="primary",
                width="stretch",
            )
        feedback = progress.feedback or t"<p>{round_kind.hint}</p>"
        show_html(t'<div class="feedback" aria-live="polite">{feedback}</div>')


@st.fragment(run_every=CLASS_CHECK_SECONDS)
def _rerun_if_class_changed(round_name: str) -> None:
    """Restart an idle phone's count after "New class"."""
    class_id = state.round_progress.get(round_name, RoundProgress()).class_id
    with suppress(UserError):  # the form shows it
        if class_id and class_id != get_drawing_database().read_current_snapshot().version.id:
            st.rerun()


def _get_progress(round_name: str, class_id: str) -> RoundProgress:
    progress = state.round_progress.setdefault(round_name, RoundProgress())
    if progress.class_id not in ("", class_id):  # the first class has no ID until its first drawing
        progress.dismissed_result_count = 0
        if time.monotonic() - progress.last_send_time > DOUBLE_TAP_SECONDS:
            progress.feedback = None  # it is about a drawing of the earlier class
    progress.class_id = class_id
    return progress


def _render_prompt(prompt: str, digit: int, sent_count: int) -> Template:
    dots = [
        t'<i class="{"completed" if index < sent_count % ROUND_LENGTH else ""}"></i>'
        for index in range(ROUND_LENGTH)
    ]
    return (
        t'<div class="prompt"><p>{prompt} {"an" if digit == 8 else "a"} <b>{digit}</b></p>'
        t'<span><span class="progress-dots">{dots}</span>'
        t'<span class="sent-count">{sent_count} sent</span></span></div>'
    )


def _show_result(result: RoundResult, progress: RoundProgress, sent_count: int) -> None:
    def dismiss_result() -> None:
        progress.dismissed_result_count, progress.feedback = sent_count, None

    with st.container(key="round_result", border=True, horizontal_alignment="center"):
        show_html(
            t'<div class="round-result" role="status"><p>{result.headline}</p>'
            t"<p>{result.description}</p></div>"
        )
        if result.misclassified:
            show_images(
                [
                    (f"{drawing.label} → {predicted_label}", stack_images([drawing])[0])
                    for drawing, predicted_label in result.misclassified
                ],
                size=84 if len(result.misclassified) <= 2 else 44,
            )
        st.button("Another round", on_click=dismiss_result, key="next_round", type="primary")


def _submit_canvas(round_kind: RoundKind, progress: RoundProgress, digit: int) -> None:
    """Submit the canvas with the `digit` that was displayed above it."""
    drawing = get_drawing(DRAWING_NAME)
    if not drawing.strokes and time.monotonic() - progress.last_send_time < DOUBLE_TAP_SECONDS:
        return
    try:
        image = preprocess_strokes(drawing.get_strokes(), "digit").image
        message, css_class = round_kind.submit(image, digit)
    except (UserError, OSError) as error:
        progress.feedback = format_html(t'<p class="incorrect">{format_error(error)}</p>')
        return
    drawing.clear()
    progress.requested_digit, progress.last_send_time = None, time.monotonic()
    thumbnail = render_figure(image, size=44)
    progress.feedback = format_html(t'{thumbnail}<p class="{css_class}">{message}</p>')
