"""The form that configures and submits a run: preset, dataset, settings and the Train button."""

import streamlit as st
from msgspec.structs import replace

from mnist_demo.classroom.challenge_attempts import start_attempt
from mnist_demo.classroom.challenges import Challenge
from mnist_demo.classroom.run_permissions import set_run_flag, start_run
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.datasets.synthetic.generation import generate_example_strokes
from mnist_demo.errors import UserError
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import SETTINGS
from mnist_demo.preprocessing.strokes import preprocess_strokes
from mnist_demo.runs.config import RunConfig
from mnist_demo.runs.queue import find_run
from mnist_demo.runs.run import Run
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.canvas import preprocess_drawing
from mnist_demo.ui.components.selectors import select_dataset
from mnist_demo.ui.components.text import display_errors, escape_markdown
from mnist_demo.ui.query_params import get_changed_settings
from mnist_demo.ui.session_state import SessionState, get_user, is_simple_view, state
from mnist_demo.ui.train.form_state import (
    build_run_config,
    check_entered_settings,
    find_form_error,
    select_preset,
)
from mnist_demo.ui.train.run_selection import select_run
from mnist_demo.ui.train.settings_panel import show_settings_panel
from mnist_demo.ui.train.widget_binding import bind_widget


def show_train_controls(challenge: Challenge | None) -> None:
    """Show the preset and dataset selectors and the Train button. A challenge fixes the dataset."""
    preset_names = list(PRESETS)
    st.selectbox(
        "Recipe",
        preset_names,
        preset_names.index(state.preset_name),
        format_func=lambda name: PRESETS[name].title,
        label_visibility="collapsed",
        icon=":material/menu_book:",
        filter_mode=None,
        width=290,
        **bind_widget("preset_selector", state.preset_name, select_preset),
    )
    if not challenge:
        state.dataset_name = select_dataset().name
    # Never disabled: the click may arrive together with the correction of an invalid setting.
    show_action_button(
        "Train", _handle_train_click, challenge, key="train", type="primary", width=110
    )


def show_run_config(run_config: RunConfig, challenge: Challenge | None, run: Run | None) -> None:
    """Show a summary of `run_config` and its settings. "Slow motion" also applies to `run`."""
    with st.container(key="run_summary", horizontal=True, vertical_alignment="center"):
        st.markdown(_format_run_summary(run_config), width="stretch")
        if run_config.parent_name:
            st.button(
                "Start afresh", on_click=select_preset, args=(state.preset_name,), type="tertiary"
            )
        if get_user().is_teacher:
            st.toggle(
                "Slow motion",
                key=SessionState.is_slow_motion.key,
                persist_state="session",
                on_change=_apply_slow_motion,
                args=(run.id if run else "",),
            )
        is_panel_open = bool(challenge or not is_simple_view()) and st.toggle(
            "Settings", key=SessionState.is_settings_open.key
        )
    with st.container(key="settings"):  # always present, so that what follows keeps its position
        if is_panel_open:
            show_settings_panel(run_config)
    with st.container(key="config_error"):
        if state.submission_error:
            st.error(escape_markdown(f"Not started. {state.submission_error}"))
            del state.submission_error
        elif error_message := find_form_error(run_config, challenge):
            st.warning(escape_markdown(error_message))


def _format_run_summary(run_config: RunConfig) -> str:
    """Return Markdown with a description, and a badge for each difference from the preset."""
    preset, dataset_names = PRESETS[run_config.preset_name], run_config.dataset_names
    badges = [f":blue-badge[also on {escape_markdown(name)}]" for name in dataset_names[1:]]
    if missing_names := [name for name in state.extra_dataset_names if name not in dataset_names]:
        name_list = escape_markdown(", ".join(missing_names))
        badges.append(f":orange-badge[without {name_list}: not here]")
    if run_config.parent_name:
        parent_name = escape_markdown(run_config.parent_name)
        return " ".join([f"Training **{parent_name}** further.", *badges])
    for name, value in get_changed_settings(run_config.recipe, preset.recipe).items():
        label = SETTINGS[name].label.lower()
        badges.append(f":blue-badge[{label}: {escape_markdown(value) or 'none'}]")
    # The preset's description may be false for a modified recipe.
    is_unchanged = run_config.recipe == preset.recipe
    return " ".join([preset.description if is_unchanged else "The same recipe, but with", *badges])


def _apply_slow_motion(run_id: str) -> None:
    if run := find_run(run_id):
        with display_errors(in_callback=True):
            set_run_flag(get_user(), run, "slow", state.is_slow_motion)


def _handle_train_click(challenge: Challenge | None) -> None:
    try:
        _submit_run(challenge)
    except UserError as error:  # shown in the form, because a toast would cover the button
        state.submission_error = str(error)


def _submit_run(challenge: Challenge | None) -> None:
    """Queue the form's run. The form is read here, because it can change in the same request."""
    check_entered_settings()
    user, run_config = get_user(), build_run_config(challenge)
    framing = load_dataset(run_config.dataset_names[0]).framing
    image = preprocess_drawing(framing)
    if image is None:
        image = preprocess_strokes(generate_example_strokes(framing), framing).image
    run_config = replace(run_config, drawing_pixels=tuple(image.ravel().tolist()))
    run = start_attempt(user, challenge, run_config) if challenge else start_run(user, run_config)
    if user.is_teacher and state.is_slow_motion:
        set_run_flag(user, run, "slow")
    state.new_model_name = ""
    select_run(run.id)
