"""The view of a user's completed attempts at a challenge. It shows validation scores only."""

import streamlit as st

from mnist_demo.classroom.challenge_attempts import list_attempts
from mnist_demo.classroom.challenge_participants import submit_attempt
from mnist_demo.classroom.challenge_results import list_entries
from mnist_demo.classroom.challenges import Challenge
from mnist_demo.classroom.run_permissions import get_owner_id
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import find_run
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.session_state import get_user, state
from mnist_demo.ui.train.completed_run import (
    format_duration,
    show_empty_dashboard,
    show_replay,
    show_run_selector,
)
from mnist_demo.ui.train.dashboard import show_run_status
from mnist_demo.ui.train.run_selection import has_same_settings
from mnist_demo.ui.train.run_view import build_model_view


def show_attempts(challenge: Challenge, form_config: RunConfig) -> None:
    """Show the selected or latest attempt, with the button that submits it to the leaderboard."""
    user = get_user()
    attempts = {attempt.id: attempt for attempt in list_attempts(challenge, get_owner_id(user))}
    if not attempts:
        show_empty_dashboard(form_config)
        return
    attempt = attempts.get(state.selected_run_id or "", attempts[max(attempts)])
    model_card = attempt.model_card
    names = {attempt_id: f"Attempt {number}" for number, attempt_id in enumerate(attempts, 1)}
    submitted_ids = {entry.model_id for entry in list_entries(challenge)}
    titles = {
        attempt_id: f"{names[attempt_id]}: {attempt_card.validation_accuracy:.2%}"
        + (" ✓" if attempt_card.id in submitted_ids else "")
        for attempt_id, (_, attempt_card) in attempts.items()
    }
    is_submitted = model_card.id in submitted_ids
    with st.container(key="run_toolbar", horizontal=True, vertical_alignment="center"):
        show_run_selector(titles, attempt.id)
        show_run_status(
            f"{model_card.validation_accuracy:.2%} on the validation set",
            f"{model_card.parameter_count:,} parameters, "
            + format_duration(model_card, find_run(attempt.id)),
            not model_card.recipe or has_same_settings(model_card, form_config),
        )
        show_action_button(
            "Submitted" if is_submitted else "Submit",
            submit_attempt,
            *(user, challenge, attempt.id),
            key=f"submit_{attempt.id}",
            type="primary",
            icon=":material/check:" if is_submitted else None,
            disabled=is_submitted,
        )
    if model_card.recipe:
        run_view = build_model_view(model_card, attempt.directory)
        show_replay(run_view._replace(title=names[attempt.id]))
    else:
        st.info("It was trained elsewhere, so it has no curves.")
