"""The "Teach it" view: fine-tune a model on the class's drawings and compare the accuracies."""

import math

import streamlit as st

from mnist_demo.classroom.evaluation import ModelScore, evaluate_on_drawings, predict_drawings
from mnist_demo.classroom.fine_tuning import (
    FineTuningResult,
    evaluate_latest_fine_tuning,
    find_active_fine_tuning_run,
    start_fine_tuning,
)
from mnist_demo.datasets.classroom import HoldoutSet, select_holdout_set, split_drawings
from mnist_demo.datasets.drawing_database import (
    ClassroomSnapshot,
    count_writers,
    get_drawing_database,
    stack_images,
)
from mnist_demo.models.model_card import ModelCard
from mnist_demo.runs.queue import find_run
from mnist_demo.runs.run import ACTIVE_STATES, Run
from mnist_demo.runs.supervisor import get_worker_supervisor
from mnist_demo.ui.classroom.moderation import SUBMISSION_CAPTION
from mnist_demo.ui.classroom.scoreboard import show_scoreboard
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.gallery import show_gallery
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import escape_markdown, format_count, format_model_name
from mnist_demo.ui.session_state import SelectedImage, get_user, open_inside_page, state

MAX_VISIBLE_CHANGES = 18


def show_fine_tuning(parent_card: ModelCard) -> None:
    """Show the controls and the latest result of fine-tuning the model `parent_card`."""
    snapshot = get_drawing_database().read_current_snapshot()
    run = find_active_fine_tuning_run(parent_card)
    splits, is_teacher = split_drawings(snapshot), get_user().is_teacher
    has_enough_drawings = all(splits.values())
    with st.container(key="fine_tuning_toolbar", horizontal=True, vertical_alignment="center"):
        if is_teacher:
            show_action_button(
                "Teach it our handwriting",
                _submit_run,
                parent_card,
                key="teach_it",
                type="primary",
                disabled=bool(run) or not has_enough_drawings,
            )
        with st.container():
            if run:
                _show_run_progress(run)
            elif has_enough_drawings:
                subject = escape_markdown(format_model_name(parent_card.title))
                st.markdown(
                    f"{subject} trains a little more on "
                    f"{len(splits['train']):,} of our drawings, slightly bent, and mixed with its "
                    "own so that it does not forget."
                )
            else:
                st.markdown(
                    "There is too little to learn from yet: send ten drawings or more first."
                )
    _show_run_error(parent_card)
    if has_enough_drawings:
        result = None if run else evaluate_latest_fine_tuning(parent_card, snapshot)
        _show_result(parent_card, snapshot, result)
    else:
        _show_empty_state(parent_card)
    if is_teacher and has_enough_drawings:
        get_worker_supervisor().ensure_running()  # load TensorFlow before the button is clicked


def _submit_run(parent_card: ModelCard) -> None:
    state.fine_tuning_run_id = start_fine_tuning(get_user(), parent_card).id


@st.fragment(run_every=0.5)
def _show_run_progress(run: Run) -> None:
    if run.get_status().state not in ACTIVE_STATES:
        st.rerun()
    history, step_count = run.read_history(), run.config.recipe.steps
    progress = history[-1].step / step_count if history and step_count else 0.0
    message = "Scoring…" if progress >= 1 else "Learning…" if history else "Waiting to start…"
    st.progress(min(progress, 1.0), message)


def _show_run_error(parent_card: ModelCard) -> None:
    run = find_run(state.fine_tuning_run_id)
    if run and run.config.parent_name == parent_card.name:
        status = run.get_status()
        if status.state == "failed":
            st.error(escape_markdown(f"The fine-tuning run failed. {status.error_message}"))


def _show_result(
    parent_card: ModelCard, snapshot: ClassroomSnapshot, result: FineTuningResult | None
) -> None:
    holdout_set = select_holdout_set(snapshot)
    scores = {"Before": evaluate_on_drawings(parent_card, snapshot, holdout_set.drawings)}
    if result:
        scores["After"] = result.after
    score_column, changes_column = st.columns(2, gap="large")
    with score_column:
        before, after = _format_accuracy(scores["Before"]), _format_accuracy(scores.get("After"))
        show_html(t'<p class="accuracy-change"><span>{before}</span> <i>→</i> <b>{after}</b></p>')
        titles = [f"{stage}: {score.model_card.title}" for stage, score in scores.items()]
        show_scoreboard(list(scores.values()), titles)
        st.caption(_describe_holdout_set(holdout_set))
    with changes_column:
        if result:
            _show_changed_predictions(result, snapshot)
        else:
            _show_empty_state(parent_card)


def _format_accuracy(score: ModelScore | None) -> str:
    return f"{score.correct_count / score.total_count:.0%}" if score and score.total_count else "?"


def _show_empty_state(parent_card: ModelCard) -> None:
    title = parent_card.title
    show_html(t'<div class="empty-state">Will “{title}” read us better once it has met us?</div>')


def _describe_holdout_set(holdout_set: HoldoutSet) -> str:
    drawings_text = format_count(len(holdout_set.drawings), "drawing")
    if holdout_set.is_writer_independent:
        writers_text = format_count(count_writers(holdout_set.drawings), "writer")
        return f"Scored on {drawings_text} by {writers_text} whose handwriting it never trains on."
    return (
        f"There are too few writers to leave some out, so this is scored on {drawings_text} held "
        "back from training, which is an easier test."
    )


def _show_changed_predictions(result: FineTuningResult, snapshot: ClassroomSnapshot) -> None:
    """Show the holdout drawings that exactly one of the two models classifies correctly."""
    holdout_drawings = result.holdout_set.drawings
    old_labels = predict_drawings(result.before.model_card, snapshot, holdout_drawings)
    new_labels = predict_drawings(result.after.model_card, snapshot, holdout_drawings)
    changes = []
    for drawing, old_label, new_label in zip(holdout_drawings, old_labels, new_labels, strict=True):
        was_correct, is_correct = old_label == str(drawing.label), new_label == str(drawing.label)
        if is_correct != was_correct:
            caption = f"was {old_label}" if is_correct else f"now {new_label}"
            changes.append((drawing, caption, is_correct))
    fixed_count = sum(is_correct for _, _, is_correct in changes)
    regression_count = len(changes) - fixed_count
    show_html(
        t'<p class="summary-title">{fixed_count} put right '
        t"<span>{regression_count} now wrong</span></p>"
    )
    if not changes:
        st.caption("It gets the same drawings right as before: try a weaker model.")
        return
    stride = math.ceil(len(changes) / MAX_VISIBLE_CHANGES)
    drawings, captions, correct_mask = zip(*changes[::stride], strict=True)
    images = stack_images(drawings)
    clicked_index = show_gallery(
        images, "changed_predictions", captions, correct_mask, size=64, max_columns=6
    )
    st.caption("Drawings that it now reads differently. Under each is the wrong answer.")
    if clicked_index is not None:
        open_inside_page(SelectedImage(images[clicked_index], SUBMISSION_CAPTION))
