"""The teacher's controls for a challenge: open, moderate, close, download and delete."""

import streamlit as st

from mnist_demo.classroom.challenge_participants import list_participants, remove_nickname
from mnist_demo.classroom.challenge_results import (
    close_challenge,
    delete_challenge,
    export_results_csv,
)
from mnist_demo.classroom.challenges import Challenge, list_challenges, open_challenge
from mnist_demo.classroom.permissions import is_student_training_enabled
from mnist_demo.datasets.registry import list_datasets
from mnist_demo.ui.classroom.invitation import (
    get_selected_join_url,
    render_qr_code,
    show_invitation_help,
)
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import display_errors, escape_markdown, format_count
from mnist_demo.ui.session_state import get_user
from mnist_demo.ui.urls import build_page_url, get_session_url

# The label, default and increment of each limit, by the parameter of `open_challenge`.
_LIMIT_INPUTS = {
    "max_parameters": ("Parameter budget", 20_000, 1000),
    "max_seconds": ("Seconds for a run", 15, 5),
    "max_attempts": ("Attempts each", 5, 1),
}


def show_challenge_management() -> None:
    """Show the open challenge, or else the form for a new one, and then the closed ones."""
    with display_errors():
        challenges = list_challenges()
        if challenges and challenges[-1].is_open:
            _show_open_challenge(challenges.pop())
        else:
            _show_challenge_form()
        for challenge in reversed(challenges):
            with st.container(horizontal=True, vertical_alignment="center"):
                rules = escape_markdown(format_rules(challenge))
                st.markdown(f"**Challenge {challenge.number}**, closed. {rules}", width="stretch")
                show_challenge_controls(challenge)
                _show_delete_popover(challenge)


def format_rules(challenge: Challenge) -> str:
    uploads = " Uploads are allowed." if challenge.allows_uploads else ""
    return (
        f"Up to {challenge.max_parameters:,} parameters on {challenge.get_dataset_title()}, in "
        f"{format_count(challenge.max_attempts, 'attempt')} of {challenge.max_seconds} s.{uploads}"
    )


def get_challenge_url() -> str:
    """Return the students' link. While a challenge is open, their Train page is the challenge."""
    return build_page_url(get_selected_join_url() or get_session_url(), "Train")


def show_challenge_controls(challenge: Challenge) -> None:
    """Show the buttons that both Manage and the leaderboard have."""
    user, number = get_user(), challenge.number
    if challenge.is_open:
        with st.popover("Close the challenge", type="primary", key=f"close_challenge_{number}"):
            st.write("Attempts end, and everyone sees the test scores. This cannot be undone.")
            show_action_button(
                "Close and reveal", close_challenge, user, challenge, key="close", type="primary"
            )
    _show_nickname_popover(challenge)
    st.download_button(
        "Results",
        # Without a byte order mark, Excel garbles a nickname that is not ASCII.
        lambda: export_results_csv(user, challenge).encode("utf-8-sig"),
        f"challenge-{number}.csv",
        icon=":material/download:",
        key=f"challenge_csv_{number}",
        on_click="ignore",
    )


def _show_challenge_form() -> None:
    def open_entered_challenge() -> None:
        names = ("dataset_name", *_LIMIT_INPUTS, "allows_uploads")
        rules = {name: st.session_state[f"challenge_{name}"] for name in names}
        open_challenge(get_user(), **rules)

    titles = {dataset.name: dataset.title for dataset in list_datasets()[0]}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Dataset",
            list(titles),
            format_func=titles.__getitem__,
            key="challenge_dataset_name",
            filter_mode=None,
            width=170,
        )
        for name, (label, default, increment) in _LIMIT_INPUTS.items():
            # `open_challenge` checks the range: a browser would withhold a value outside it.
            st.number_input(
                label, value=default, step=increment, key=f"challenge_{name}", width=150
            )
        st.toggle("Students may upload a model", key="challenge_allows_uploads")
        show_action_button(
            "Open the challenge", open_entered_challenge, key="open_challenge", type="primary"
        )
    st.caption(
        "Who can train the best model within the budget? Students see validation scores until you "
        "close it, and then the test scores."
    )


def _show_open_challenge(challenge: Challenge) -> None:
    details_column, qr_code_column = st.columns([5, 1], gap="large")
    url = get_challenge_url()
    with details_column:
        rules = escape_markdown(format_rules(challenge))
        st.markdown(f"**Challenge {challenge.number}** is open. {rules}")
        st.code(url, language=None, wrap_lines=True)
        with st.container(horizontal=True):
            show_challenge_controls(challenge)
            _show_delete_popover(challenge)
        st.caption("For the projector, the Challenge view has this code and the leaderboard.")
        if not is_student_training_enabled():
            st.warning("“Students may train” is off, so they can make no attempts.")
        if not get_selected_join_url():
            show_invitation_help()
    with qr_code_column:
        show_html(t'<div class="invitation">{render_qr_code(url)}</div>')


def _show_nickname_popover(challenge: Challenge) -> None:
    popover = st.popover("Nicknames", key=f"nicknames_{challenge.number}", on_change="rerun")
    if not popover.open:
        return
    # A removed nickname keeps its row, so that a double click cannot hit the next one.
    participants = [
        row for row in list_participants(challenge) if row.nickname or row.is_nickname_locked
    ]
    with popover, st.container(gap="xsmall"):
        st.caption("A removed nickname is erased. The entry stays, as “Student” and a number.")
        for participant in participants:
            title = escape_markdown(participant.title)
            show_action_button(
                f"Remove {title}" if participant.nickname else f"Removed: now {title}",
                remove_nickname,
                *(get_user(), challenge, participant.owner_id),
                key=f"remove_nickname_{challenge.number}_{participant.number}",
                width="stretch",
                disabled=not participant.nickname,
            )


def _show_delete_popover(challenge: Challenge) -> None:
    with st.popover("Delete", key=f"delete_challenge_{challenge.number}"):
        st.write("Its results, nicknames and models are deleted. This cannot be undone.")
        show_action_button(
            f"Delete challenge {challenge.number}",
            delete_challenge,
            *(get_user(), challenge),
            key=f"confirm_delete_challenge_{challenge.number}",
            type="primary",
        )
