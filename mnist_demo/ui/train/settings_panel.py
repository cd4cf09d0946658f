"""The settings panel: the layers and the settings that lessons change, then the others."""

from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from mnist_demo.errors import UserError
from mnist_demo.models.architecture import count_parameters
from mnist_demo.models.recipe import SETTING_TYPES, SETTINGS
from mnist_demo.runs.config import RunConfig, RunPlan, plan_run
from mnist_demo.runs.queue import list_reserved_model_names, suggest_model_name
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import format_count
from mnist_demo.ui.session_state import SessionState, state
from mnist_demo.ui.train.form_state import change_setting, list_extra_dataset_titles
from mnist_demo.ui.train.layer_editor import show_layer_editor
from mnist_demo.ui.train.widget_binding import bind_widget
from mnist_demo.utils.storage import MAX_NAME_LENGTH

MAIN_SETTING_NAMES = ("learning_rate", "epochs", "steps", "examples", "distortion")
_ZERO_MEANINGS = {"steps": "auto", "examples": "all"}
_INCREMENTS = {
    "epochs": 1.0, "learning_rate": 0.001, "distortion": 0.25, "steps": 100, "examples": 100,
}  # fmt: skip
_DEFAULT_INCREMENTS: dict[type, float] = {int: 1, float: 0.05}


def show_settings_panel(run_config: RunConfig) -> None:
    """Show the widgets that edit `run_config`, and the size of the resulting model."""
    plan = None
    with suppress(UserError):  # the form reports it
        plan = plan_run(run_config)
    with st.container(key="settings_panel", border=True, gap="xsmall"):
        if not run_config.parent_name:  # a model that is trained further keeps its layers
            with st.container(key="layer_editor", horizontal=True, gap="medium"):
                show_layer_editor()
        with st.container(key="main_settings", horizontal=True, gap="xsmall"):
            for name in MAIN_SETTING_NAMES:
                _show_setting_widget(name, width=140)
            with st.container(key="plan_summary", gap=None):
                st.caption(_format_plan(plan) if plan else "–")
                is_expanded = st.toggle("All settings", key=SessionState.are_all_settings_shown.key)
        if is_expanded:
            _show_other_settings(run_config, plan)


def _show_other_settings(run_config: RunConfig, plan: RunPlan | None) -> None:
    """Show one column for each group of settings, and one for the resulting model."""
    groups = dict.fromkeys(setting.group for setting in SETTINGS.values())
    *group_columns, model_column = st.columns(len(groups) + 1, gap="medium")
    for group, column in zip(groups, group_columns, strict=True):
        is_disabled = group == "Network" and bool(run_config.parent_name)
        with column, st.container(gap="xsmall"):
            show_html(t'<p class="metric-title">{group}</p>')
            for name, setting in SETTINGS.items():
                if setting.group == group and name not in MAIN_SETTING_NAMES:
                    _show_setting_widget(name, disabled=is_disabled)
    with model_column, st.container(gap="xsmall"):
        show_html(t'<p class="metric-title">The new model</p>')
        if not run_config.challenge_id:
            _show_name_input()
            _show_extra_dataset_selector()
        if plan:
            _show_layer_table(plan)


def _show_setting_widget(name: str, **options: Any) -> None:
    """Show the widget that matches the type of the recipe field `name`."""
    setting, value_type = SETTINGS[name], SETTING_TYPES[name]
    label, value = setting.label, value_type(getattr(state.recipe, name))
    if name in _ZERO_MEANINGS:
        label += f" (0: {_ZERO_MEANINGS[name]})"
    elif name == "epochs" and state.recipe.steps:
        label += " (unused)"
    if name in state.invalid_settings:
        label, value = f":red[**{label}**]", state.invalid_settings[name].value
    options |= bind_widget(f"setting_{name}", value, partial(change_setting, name))
    options["help"] = setting.help
    if value_type is bool:
        st.toggle(label, value, **options)
    elif value_type is str and setting.allowed_values:
        st.segmented_control(label, setting.allowed_values, default=value, required=True, **options)
    elif value_type is str:
        st.text_input(label, value, placeholder="none", max_chars=300, **options)
    else:
        # No `min_value` or `max_value`: a browser withholds a value outside them from the server,
        # which would then train with the previous value.
        increment = _INCREMENTS.get(name, _DEFAULT_INCREMENTS[value_type])
        number_format = "%g" if value_type is float else "%d"
        st.number_input(label, value=value, step=increment, format=number_format, **options)


def _show_name_input() -> None:
    st.text_input(
        "Name",
        state.new_model_name,
        placeholder=suggest_model_name(state.preset_name, list_reserved_model_names()),
        max_chars=MAX_NAME_LENGTH,
        **bind_widget("name_input", state.new_model_name, SessionState.new_model_name.set),
    )


def _show_extra_dataset_selector() -> None:
    if titles := list_extra_dataset_titles():
        names = [name for name in state.extra_dataset_names if name in titles]
        st.multiselect(
            "Also train on",
            list(titles),
            names,
            format_func=titles.__getitem__,
            **bind_widget("extra_datasets", names, SessionState.extra_dataset_names.set),
        )


def _format_plan(plan: RunPlan) -> str:
    duration = format_count(max(1, round(plan.estimated_seconds)), "second")
    parameter_count = count_parameters(plan.layers)
    return f"{parameter_count:,} parameters, {plan.step_count:,} steps, very roughly {duration}"


def _show_layer_table(plan: RunPlan) -> None:
    st.table(
        {
            "Layer": ["pixels", *(layer.name.replace("_", " ") for layer in plan.layers)],
            "Output": ["28 × 28", *(" × ".join(map(str, layer.shape)) for layer in plan.layers)],
            "Parameters": ["0", *(f"{layer.parameter_count:,}" for layer in plan.layers)],
        },
        border="horizontal",
        hide_index=True,
    )
