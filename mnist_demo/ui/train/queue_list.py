"""The list of active runs under the dashboard."""

import streamlit as st

from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import list_active_runs
from mnist_demo.runs.run import Run
from mnist_demo.ui.components.text import format_count
from mnist_demo.ui.session_state import get_user, state
from mnist_demo.ui.train.active_run import show_flag_button
from mnist_demo.ui.train.run_selection import find_followed_run, is_owned_by_user, select_run

QUEUE_REFRESH_SECONDS = 2
STUDENT_ROW_COUNT = 3  # besides the student's own run; each row costs server time at every refresh


@st.fragment(run_every=QUEUE_REFRESH_SECONDS)
def show_run_queue(displayed_run: Run | None, form_config: RunConfig) -> None:
    """List the active runs, unless `displayed_run` is the only one."""
    active_runs = list_active_runs()
    if not active_runs or active_runs == [displayed_run]:
        return
    is_selection_automatic = state.selected_run_id is None and displayed_run not in active_runs
    if is_selection_automatic and find_followed_run(form_config):
        st.rerun()
    st.subheader(f"The queue: {format_count(len(active_runs), 'run')}", anchor=False)
    for index, run in enumerate(active_runs):
        if index < STUDENT_ROW_COUNT or get_user().is_teacher or is_owned_by_user(run):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(f"{index or 'Now'}: {run.config.model_name}", width=260)
                st.button(
                    "Watch",
                    key=f"select_{run.id}",
                    on_click=_watch_run,
                    args=(run,),
                    disabled=run == displayed_run,
                )
                show_flag_button(run, "stop", "Stop", key="queue_")


def _watch_run(run: Run) -> None:
    select_run(run.id)
    st.rerun()  # the whole page, not only the list
