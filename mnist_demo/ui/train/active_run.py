"""The view of a run that has no model in the registry: queued, running, failed or an attempt."""

from collections.abc import Sequence

import streamlit as st

from mnist_demo.classroom.run_permissions import can_set_run_flag, set_run_flag
from mnist_demo.models.history import HistoryPoint
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import list_active_runs
from mnist_demo.runs.run import ACTIVE_STATES, Run, RunFlag
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.text import escape_markdown
from mnist_demo.ui.session_state import get_user, state
from mnist_demo.ui.train.dashboard import show_dashboard, show_run_status
from mnist_demo.ui.train.run_selection import clear_run_selection, has_same_settings
from mnist_demo.ui.train.run_view import RunView, build_run_view

# A user who controls the run gets smooth updates. Other users poll less often, to limit the load.
CONTROLLER_REFRESH_SECONDS = 0.25
VIEWER_REFRESH_SECONDS = 1.5


def show_active_run(run: Run, form_config: RunConfig) -> None:
    """Show the dashboard of `run`, and refresh it until the run ends."""
    run_view, is_form_result = build_run_view(run), has_same_settings(run.config, form_config)
    if _get_queue_position(run):  # a whole class can be waiting, so only the toolbar is refreshed
        _show_queued_toolbar(run, run_view, is_form_result)
        show_dashboard(run_view, [])
    else:
        can_control = can_set_run_flag(get_user(), run, "stop")
        interval = CONTROLLER_REFRESH_SECONDS if can_control else VIEWER_REFRESH_SECONDS
        st.fragment(_show_live_dashboard, run_every=interval)(run, run_view, is_form_result)


def show_ended_run(run: Run) -> None:
    """Show a run that failed, was stopped while queued, or was an attempt at a challenge."""

    def dismiss_run() -> None:
        clear_run_selection()
        if can_set_run_flag(get_user(), run, "dismissed"):
            set_run_flag(get_user(), run, "dismissed")

    model_name, status = run.config.model_name, run.get_status()
    with st.container(horizontal=True, vertical_alignment="center"):
        if status.model_id:
            st.info("This run was an attempt at a challenge, so it shows validation scores only.")
        elif status.state == "failed":
            st.error(escape_markdown(f"{model_name} failed. {status.error_message}"))
        else:
            message = f"{model_name} was stopped before it began. {status.error_message}"
            st.info(escape_markdown(message.strip()))
        show_action_button("Dismiss", dismiss_run, key="dismiss")
    if history := run.read_history():
        show_dashboard(build_run_view(run), history)


def show_flag_button(
    run: Run, flag: RunFlag, label: str, is_set: bool = True, key: str = ""
) -> None:
    """Show a button that sets or clears `flag`, if the user has the permission."""
    if can_set_run_flag(get_user(), run, flag):
        show_action_button(
            label,
            set_run_flag,
            *(get_user(), run, flag, is_set),
            key=f"{key}{flag}_{run.id}",
            disabled=run.has_flag("stop"),
        )


def _get_queue_position(run: Run) -> int:
    """Return the number of runs that precede `run`, which is 0 once it has started or ended."""
    if run.has_flag("started"):
        return 0
    active_runs = list_active_runs()
    return active_runs.index(run) if run in active_runs else 0


@st.fragment(run_every=VIEWER_REFRESH_SECONDS)
def _show_queued_toolbar(run: Run, run_view: RunView, is_form_result: bool) -> None:
    queue_position = _get_queue_position(run)
    if not queue_position:
        st.rerun()
    _show_toolbar(run, run_view, [], f"number {queue_position} in the queue", is_form_result)


def _show_live_dashboard(run: Run, run_view: RunView, is_form_result: bool) -> None:
    if run.get_status().state not in ACTIVE_STATES:
        state.last_run_id = run.id
        st.rerun()
    history = run.read_history()
    progress_text = _format_progress(run, run_view.step_count, history)
    _show_toolbar(run, run_view, history, progress_text, is_form_result)
    show_dashboard(run_view, history)


def _show_toolbar(
    run: Run,
    run_view: RunView,
    history: Sequence[HistoryPoint],
    progress_text: str,
    is_form_result: bool,
) -> None:
    progress = history[-1].step / run_view.step_count if history else 0.0
    with st.container(key="run_toolbar", horizontal=True, vertical_alignment="center"):
        show_run_status(run_view.title, progress_text, is_form_result)
        if progress < 1:
            is_paused = run.has_flag("pause")
            show_flag_button(run, "pause", "Resume" if is_paused else "Pause", not is_paused)
            show_flag_button(run, "stop", "Stop")
    with st.container(key="timeline"):
        st.progress(min(progress, 1.0))


def _format_progress(run: Run, step_count: int, history: Sequence[HistoryPoint]) -> str:
    if not history:
        return "starting TensorFlow…"
    latest_point, time_limit = history[-1], run.config.time_limit_seconds
    if latest_point.step == step_count or run.has_flag("stop"):
        return "saving the model…"
    message = f"step {latest_point.step:,} of {step_count:,}"
    if run.has_flag("pause"):
        return f"{message}, paused"
    if len(history) > 2:
        steps_per_second = _estimate_steps_per_second(history)
        remaining_seconds = (step_count - latest_point.step) / max(steps_per_second, 1e-6)
        if time_limit:
            allowed_seconds = max(time_limit - latest_point.elapsed_seconds, 0)
            remaining_seconds = min(remaining_seconds, allowed_seconds)
        is_slow_motion = run.has_flag("slow")
        message += ", in slow motion" if is_slow_motion else f", {remaining_seconds:,.0f} s left"
        message += f", {steps_per_second * run.config.recipe.batch_size:,.0f} examples a second"
    return message


def _estimate_steps_per_second(history: Sequence[HistoryPoint]) -> float:
    """Average over the last five intervals at most, skipping the one that traces the graph."""
    start, end = history[max(1, len(history) - 6)], history[-1]
    return (end.step - start.step) / max(end.elapsed_seconds - start.elapsed_seconds, 1e-6)
