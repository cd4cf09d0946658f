"""The view of a completed run: its test accuracy and a replay."""

from collections.abc import Mapping

import streamlit as st

from mnist_demo.models.history import HISTORY_FILE, read_history
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import list_model_cards, load_history
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.run import Run
from mnist_demo.ui.components.selectors import rerun_if_deleted
from mnist_demo.ui.components.text import escape_markdown, format_count
from mnist_demo.ui.session_state import state
from mnist_demo.ui.train.dashboard import show_dashboard, show_run_status
from mnist_demo.ui.train.model_menu import show_model_menu
from mnist_demo.ui.train.run_selection import has_same_settings, select_run
from mnist_demo.ui.train.run_view import RunView, build_config_view, build_model_view
from mnist_demo.ui.train.widget_binding import bind_widget


def show_completed_run(model_card: ModelCard, run: Run | None, form_config: RunConfig) -> None:
    """Show the result and a replay of a model's training. `run` is its run, if that is known."""
    with st.container(key="run_toolbar", horizontal=True, vertical_alignment="center"):
        show_run_selector(_list_model_titles(), model_card.id)
        show_run_status(
            f"{model_card.test_accuracy:.2%} on the test set",
            format_duration(model_card, run),
            has_same_settings(model_card, form_config),
        )
        st.button(
            "Draw on it", icon=":material/draw:", on_click=_open_draw_page, args=(model_card,)
        )
        show_model_menu(model_card)
    if load_history(model_card.name):
        show_replay(build_model_view(model_card), model_card)
    elif model_card.recipe:
        message = f"The history of {model_card.name!r} is missing or corrupt; it still predicts."
        st.warning(escape_markdown(message))
    elif model_card.is_trainable:
        st.info("It was trained elsewhere, so it has no curves. More has Train further.")
    else:
        st.info(
            "It was trained elsewhere, so it has no curves. It did not come as a Keras file, so it "
            "cannot be trained further or downloaded as one."
        )


def show_empty_dashboard(form_config: RunConfig) -> None:
    """Show empty charts for a configuration that has no run yet."""
    with st.container(key="run_toolbar", horizontal=True, vertical_alignment="center"):
        if not form_config.challenge_id:
            show_run_selector(_list_model_titles(), None)
        show_run_status("Not trained yet", "Press Train to watch it learn.")
    with st.container(key="timeline"):
        st.progress(0)
    # Without curves of its own, the chart's baseline would look like this configuration's result.
    show_dashboard(build_config_view(form_config)._replace(baseline_card=None), [])


def format_duration(model_card: ModelCard, run: Run | None) -> str:
    """Return a model's step count and training time, and why `run` ended early if it did."""
    if not model_card.recipe:
        return "imported"
    steps = format_count(model_card.step_count, "step")
    if run and (status := run.get_status()).state == "stopped" and status.model_id == model_card.id:
        cause = " by the time limit" if status.error_message else ""
        steps = f"stopped at step {model_card.step_count:,}{cause}"
    return f"{steps}, {model_card.train_seconds:,.1f} s"


def show_run_selector(titles: Mapping[str, str], selected_id: str | None) -> None:
    """Show a selector of results, from their `titles` by the ID that `select_run` takes."""
    # A browser identifies an option by its title, so a changed title needs a new widget.
    widget_name = f"run_selector_{titles.get(selected_id or '')}"
    st.selectbox(
        "Run to replay",
        list(titles),
        index=list(titles).index(selected_id) if selected_id else None,
        format_func=titles.__getitem__,
        placeholder="Replay another run",
        label_visibility="collapsed",
        icon=":material/history:",
        filter_mode=None,
        width=230,
        **bind_widget(widget_name, selected_id, select_run),
    )


@st.fragment
def show_replay(run_view: RunView, registered_card: ModelCard | None = None) -> None:
    """Show the dashboard at a selectable step of the history in `run_view.directory`."""
    rerun_if_deleted([registered_card] if registered_card else [])
    history = read_history(run_view.directory / HISTORY_FILE) if run_view.directory else ()
    steps = sorted({point.step for point in history}) or [0]
    selected_step = steps[-1]
    with st.container(key="timeline", horizontal=True, vertical_alignment="center", wrap=False):
        if len(steps) > 1:
            st.markdown("Replay to step", width="content")
            selected_step = st.select_slider(
                "Replay to step",
                steps,
                selected_step,
                format_func="{:,}".format,
                key=f"replay_{run_view.model_id}",
                label_visibility="collapsed",
            )
    show_dashboard(run_view, [point for point in history if point.step <= selected_step])


def _list_model_titles() -> dict[str, str]:
    return {model_card.id: model_card.title for model_card in list_model_cards()[0]}


def _open_draw_page(model_card: ModelCard) -> None:
    state.model_name = model_card.name
    st.switch_page("pages/draw.py")
