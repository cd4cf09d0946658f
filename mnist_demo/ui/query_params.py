"""Lesson links: the mapping between session state and the URL's query parameters."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import streamlit as st

from mnist_demo.datasets.registry import list_dataset_names
from mnist_demo.errors import UserError
from mnist_demo.models.architecture import plan_layers
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import SETTING_TYPES, Recipe
from mnist_demo.models.registry import list_model_names, load_model_card
from mnist_demo.runs.config import get_fine_tuning_recipe
from mnist_demo.ui.components.text import show_notification
from mnist_demo.ui.connections import has_outdated_key
from mnist_demo.ui.model_renames import resolve_model_name
from mnist_demo.ui.session_state import Field, SessionState, ViewMode, state

type FieldValues = dict[str, Any]  # by the key of a SessionState field


class LinkParameter(NamedTuple):
    field: Field[Any]
    list_allowed_values: Callable[[], Collection[str]]
    is_list: bool = False  # comma-separated; a name cannot contain a comma


# In addition, each setting of `SessionState.recipe` is a parameter of the same name, and
# `tab` is the open tab of the link's page.
LINK_PARAMETERS = {
    "model": LinkParameter(SessionState.model_name, list_model_names),
    "dataset": LinkParameter(SessionState.dataset_name, list_dataset_names),
    "recipe": LinkParameter(SessionState.preset_name, PRESETS.keys),
    "view": LinkParameter(SessionState.view_mode, lambda: ("full", "simple")),
    "models": LinkParameter(SessionState.compared_model_names, list_model_names, is_list=True),
    "also": LinkParameter(SessionState.extra_dataset_names, list_dataset_names, is_list=True),
    "from": LinkParameter(SessionState.parent_model_name, list_model_names),
}


def load_state_from_url() -> None:
    """On a session's first run, set its fields from the URL and show any warnings."""
    if SessionState.view_mode.is_set():
        return
    values, warnings = parse_query_params(st.query_params.to_dict())
    st.session_state.update(values)
    state.tab_slugs[state.page_title] = st.query_params.get("tab", "").lower()
    if st.context.cookies and has_outdated_key():
        warnings.append("The teacher's key has changed: open the new address from the terminal.")
    for warning in warnings:
        show_notification(warning, ":material/link_off:")


def save_state_to_url() -> None:
    """Update the URL, so that it is always a link to the current state."""
    query = get_query_params(state.page_title)
    if st.query_params.to_dict() != query:
        st.query_params.from_dict(query)


def get_query_params(page_title: str = "", view_mode: ViewMode | None = None) -> dict[str, str]:
    """Return the query parameters of this session.

    Args:
        page_title: The page whose open tab to include.
        view_mode: Overrides the session's view mode.
    """
    fields = [SessionState.recipe, *(parameter.field for parameter in LINK_PARAMETERS.values())]
    values = {field.key: field.get() for field in fields}
    if view_mode:
        values[SessionState.view_mode.key] = view_mode
    query = build_query_params(values)
    for name in query.keys() & LINK_PARAMETERS.keys():  # omit what has since been deleted
        allowed_values = LINK_PARAMETERS[name].list_allowed_values()
        query[name] = ",".join(item for item in query[name].split(",") if item in allowed_values)
        if not query[name]:
            del query[name]
    if tab_slug := state.tab_slugs.get(page_title):
        query["tab"] = tab_slug
    return query


def parse_query_params(query: Mapping[str, str]) -> tuple[FieldValues, list[str]]:
    """Return the field values in `query`, and a warning for each invalid value that is ignored."""
    preset = PRESETS.get(query.get("recipe", ""), PRESETS[SessionState.preset_name.default])
    values = _get_default_values(preset.dataset_name)
    warnings = []
    if query.get("note") == "wrong-key":
        warnings.append("That teacher's key is not the one in the terminal.")

    for name, (field, list_allowed_values, is_list) in LINK_PARAMETERS.items():
        if name not in query:
            continue
        allowed_values = list_allowed_values()
        items = list(filter(None, query[name].split(","))) if is_list else [query[name]]
        valid_items: list[str] = []
        invalid_items: list[str] = []
        if list_allowed_values is list_model_names:
            items = [item if item in allowed_values else resolve_model_name(item) for item in items]
        for item in dict.fromkeys(items):
            (valid_items if item in allowed_values else invalid_items).append(item)
        if valid_items:
            values[field.key] = valid_items if is_list else valid_items[0]
        if invalid_items:
            fallback = not is_list and values.get(field.key)
            warnings.append(
                f"This link's {name!r} parameter has the unknown value "
                f"{', '.join(invalid_items)[:80]!r}; "
                + (f"using {fallback}." if fallback else "it is ignored.")
            )

    values[SessionState.recipe.key], recipe_warnings = _parse_recipe(
        query, _get_base_recipe(values)
    )
    return values, warnings + recipe_warnings


def build_query_params(values: FieldValues) -> dict[str, str]:
    """Return the parameters whose `values` differ from the defaults, so that links stay short."""
    preset = PRESETS[values[SessionState.preset_name.key]]
    default_values = _get_default_values(preset.dataset_name)
    query = {}
    for name, (field, _, is_list) in LINK_PARAMETERS.items():
        value = values.get(field.key)
        if value and value != default_values.get(field.key):
            query[name] = ",".join(value) if is_list else value
    return query | get_changed_settings(values[SessionState.recipe.key], _get_base_recipe(values))


def get_changed_settings(recipe: Recipe, base_recipe: Recipe) -> dict[str, str]:
    """Return the settings that turn `base_recipe` into `recipe`, as query parameters."""
    names = {name for name in SETTING_TYPES if getattr(recipe, name) != getattr(base_recipe, name)}
    layers = {"conv": recipe.conv, "dense": recipe.dense}  # adding one can change the rate
    if base_recipe.with_settings(**layers).learning_rate != recipe.learning_rate:
        names.add("learning_rate")
    if "epochs" in names and recipe.steps:  # setting epochs alone would reset steps
        names.add("steps")
    return {name: str(getattr(recipe, name)) for name in sorted(names)}


def _get_base_recipe(values: FieldValues) -> Recipe:
    """Return the recipe that a link's settings modify. Training further has gentler defaults."""
    if parent_name := values.get(SessionState.parent_model_name.key):
        with suppress(UserError):  # the Train page reports a corrupt parent
            return get_fine_tuning_recipe(load_model_card(parent_name))
    return PRESETS[values[SessionState.preset_name.key]].recipe


def _get_default_values(preset_dataset_name: str) -> FieldValues:
    """Return the non-empty defaults. The default dataset is that of the link's preset."""
    fields = (parameter.field for parameter in LINK_PARAMETERS.values())
    values = {field.key: field.default for field in fields if field.default}
    return values | {SessionState.dataset_name.key: preset_dataset_name}


def _parse_recipe(query: Mapping[str, str], base_recipe: Recipe) -> tuple[Recipe, list[str]]:
    recipe, warnings = base_recipe, []
    for name in SETTING_TYPES:
        if name not in query:
            continue
        try:
            recipe = recipe.with_settings(**{name: _parse_setting(name, query[name])})
        except ValueError, KeyError, UserError:
            warnings.append(
                f"This link's {name!r} parameter has the invalid value {query[name][:40]!r}; "
                "it is ignored."
            )
    try:
        plan_layers(recipe, class_count=10)
    except UserError as error:
        return base_recipe, [*warnings, f"This link's settings are ignored. {error}"]
    return recipe, warnings


def _parse_setting(name: str, text: str) -> Any:
    if SETTING_TYPES[name] is bool:
        return {"true": True, "false": False}[text.lower()]
    return SETTING_TYPES[name](text)
