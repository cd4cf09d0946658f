"""The Train page during a challenge: the budget, the nickname, and the user's attempts."""

from contextlib import suppress
from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mnist_demo.classroom import challenge_attempts
from mnist_demo.classroom.challenge_participants import (
    MAX_NICKNAME_LENGTH,
    find_participant,
    set_nickname,
)
from mnist_demo.classroom.challenges import Challenge, find_latest_challenge, find_open_challenge
from mnist_demo.classroom.run_permissions import check_run_limits
from mnist_demo.errors import UserError
from mnist_demo.models.architecture import count_parameters
from mnist_demo.models.upload import UPLOAD_EXTENSIONS
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import display_errors, format_count, show_error
from mnist_demo.ui.session_state import Field, SessionState, get_user, state
from mnist_demo.ui.train.form_state import build_run_config, select_preset
from mnist_demo.ui.train.run_selection import clear_run_selection, select_run
from mnist_demo.ui.train.widget_binding import bind_widget

CHALLENGE_REFRESH_SECONDS = 3
STARTING_PRESET_NAMES = ("tiny-mlp", "softmax-quick")


def join_open_challenge() -> Challenge | None:
    """Return the challenge that this session competes in, and prepare the form for it."""
    challenge = find_open_challenge()
    _rerun_on_challenge_change(challenge)
    if not challenge or (get_user().is_teacher and not state.is_teacher_competing):
        return None
    if state.joined_challenge_id != challenge.id:
        state.joined_challenge_id, state.is_settings_open = challenge.id, True
        state.parent_model_name, state.extra_dataset_names = "", []
        clear_run_selection()
        if state.recipe == SessionState.recipe.default:  # any other is from the user or the URL
            _select_starting_preset(challenge)
    return challenge


def show_challenge_panel(challenge: Challenge | None, form_config: RunConfig) -> None:
    """Show the state of `challenge`, or else a note on one that is open or has just closed."""
    latest_challenge = challenge or find_latest_challenge()
    if not latest_challenge or not (
        latest_challenge.is_open or latest_challenge.id == state.joined_challenge_id
    ):
        return
    with st.container(key="challenge_panel", horizontal=True, vertical_alignment="center"):
        if challenge:
            _show_budget(challenge, form_config)
            _show_nickname_input(challenge)
            if challenge.allows_uploads:
                _show_upload_popover(challenge)
        elif latest_challenge.is_open:
            st.markdown("A challenge is open: students' runs are attempts at it.", width="stretch")
        else:
            st.markdown("The challenge has closed, and the test scores are out.", width="stretch")
        if latest_challenge.is_open and get_user().is_teacher:
            st.toggle(
                "Take part", key=SessionState.is_teacher_competing.key, persist_state="session"
            )
        st.button("Leaderboard", on_click=_open_leaderboard)


@st.fragment(run_every=CHALLENGE_REFRESH_SECONDS)
def _rerun_on_challenge_change(displayed_challenge: Challenge | None) -> None:
    if find_open_challenge() != displayed_challenge:
        st.rerun()


def _select_starting_preset(challenge: Challenge) -> None:
    """Select the first starting preset that is within the rules, or else the last."""
    for preset_name in STARTING_PRESET_NAMES:
        select_preset(preset_name)
        with suppress(UserError):
            run_config = build_run_config(challenge)
            check_run_limits(run_config, challenge.max_parameters, challenge.max_seconds)
            return


def _count_parameters(run_config: RunConfig) -> int | None:
    with suppress(UserError):  # the form reports it
        return count_parameters(plan_run(run_config).layers)
    return None


def _show_budget(challenge: Challenge, form_config: RunConfig) -> None:
    budget, parameter_count = challenge.max_parameters, _count_parameters(form_config)
    remaining_count = budget - (parameter_count or 0)
    amount = "?" if parameter_count is None else f"{abs(remaining_count):,}"
    relation, css_class = ("left of", "") if remaining_count >= 0 else ("over", "exceeded")
    attempt_count = challenge_attempts.count_remaining_attempts(get_user(), challenge)
    style = f"--fraction:{max(remaining_count, 0) / budget:.1%}"
    show_html(
        t'<p class="budget {css_class}" style="{style}" aria-live="polite">'
        t"<span><b>{amount}</b> parameters {relation} {budget:,}</span>"
        t"<span><b>{format_count(attempt_count, 'attempt')}</b> left, "
        t"{challenge.max_seconds} s each, on {challenge.get_dataset_title()}</span><i></i></p>"
    )


def _show_nickname_input(challenge: Challenge) -> None:
    def change_nickname(text: str) -> None:
        with display_errors(in_callback=True):
            set_nickname(get_user(), challenge, text)

    participant = find_participant(get_user(), challenge)
    nickname = participant.nickname if participant else ""
    is_locked = bool(participant and participant.is_nickname_locked)
    st.text_input(
        "Nickname",
        nickname,
        placeholder=participant.title if participant and is_locked else "Nickname (optional)",
        max_chars=MAX_NICKNAME_LENGTH,
        label_visibility="collapsed",
        disabled=is_locked,
        autocomplete="off",
        width=190,
        **bind_widget("nickname_input", nickname, change_nickname),
    )


def _show_upload_popover(challenge: Challenge) -> None:
    attempt_count = challenge_attempts.count_remaining_attempts(get_user(), challenge)
    key = f"attempt_file_{attempt_count}"  # a new key empties the uploader and closes the popover
    with st.popover("Upload", key=f"{key}_popover"):
        file = st.file_uploader(
            "A model of your own. It uses one attempt.",
            [extension for extension in UPLOAD_EXTENSIONS if extension != "json"],
            max_upload_size=challenge_attempts.MAX_UPLOAD_MEGABYTES,
            key=key,
        )
        show_action_button(
            "Enter this model",
            partial(_upload_attempt, challenge, Field[UploadedFile | None](None, key)),
            key="upload_attempt",
            type="primary",
            disabled=not file,
        )
        if file and (error_message := _get_upload_error_field(file).get()):
            show_error(error_message)


def _get_upload_error_field(file: UploadedFile) -> Field[str]:
    return Field("", f"upload_error_{file.file_id}")


def _upload_attempt(challenge: Challenge, file_field: Field[UploadedFile | None]) -> None:
    if file := file_field.get():
        st.toast("Opening and scoring the model…", icon=":material/hourglass:")
        user = get_user()
        try:
            attempt = challenge_attempts.upload_attempt(user, challenge, file.getvalue(), file.name)
        except UserError as error:  # it may include code to copy, which does not fit a toast
            _get_upload_error_field(file).set(str(error))
        else:
            select_run(attempt.id)


def _open_leaderboard() -> None:
    state.tab_slugs["Classroom"] = "challenge"
    del state.classroom_view
    st.switch_page("pages/classroom.py")
