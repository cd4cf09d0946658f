"""Selectors for the compared models, and for one model among them."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from mnist_demo.analysis.comparison import (
    MAX_COMPARED_MODELS,
    Comparison,
    list_compatible_model_cards,
    select_default_models,
)
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import load_model
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.markup import show_stylesheet
from mnist_demo.ui.components.selectors import select_option, warn_if_model_unavailable
from mnist_demo.ui.components.text import display_errors, show_section_title
from mnist_demo.ui.session_state import Field, SessionState, state

# Shorter lists have no text filter, because a text input opens a phone's on-screen keyboard.
MIN_FILTERABLE_OPTIONS = 15


def select_compared_models(dataset: Dataset) -> Comparison | None:
    """Show the multiselect of models compatible with `dataset`, and load the selected ones.

    If `dataset` is compatible with none of `state.compared_model_names`, the default models are
    shown and the stored selection is kept.

    Returns:
        The comparison, or None if no model is selected or loadable.
    """
    _remove_unavailable_models()
    model_cards = {
        model_card.name: model_card for model_card in list_compatible_model_cards(dataset)
    }
    stored_names = state.compared_model_names
    model_names = [name for name in stored_names or [] if name in model_cards][:MAX_COMPARED_MODELS]
    if not model_names and stored_names != []:  # an empty list means that the user removed all
        model_names = select_default_models(list(model_cards), state.model_name)

    state.compared_models_selector = model_names
    selector_key = SessionState.compared_models_selector.key
    st.multiselect(
        "Models to compare",
        list(model_cards),
        format_func=_get_unique_titles(list(model_cards.values())).__getitem__,
        key=selector_key,
        on_change=_store_selection,
        max_selections=MAX_COMPARED_MODELS,
        placeholder="Choose models",
        label_visibility="collapsed",
        filter_mode="fuzzy" if len(model_cards) >= MIN_FILTERABLE_OPTIONS else None,
        select_all=False,
        wrap=False,
    )
    color_variables = [
        f"--model-color-{index}:{get_model_color(model_cards[name])};"
        for index, name in enumerate(model_names)
    ]
    show_stylesheet(t".st-key-{selector_key} {{{color_variables}}}")

    models = []
    for name in model_names:
        with display_errors(in_callback=True):  # one corrupt model must not block the others
            models.append(load_model(name))
    return Comparison(dataset, models) if models else None


def select_one_model(field: Field[str], label: str, models: Sequence[Model]) -> Model:
    """Show a selector for one of `models`, stored in `field`. The first model is the default."""
    models_by_name = {model.name: model for model in models}
    titles = _get_unique_titles([model.model_card for model in models])
    return models_by_name[select_option(field, label, titles, models[0].name, width=150)]


def select_inspected_model(title: str, models: Sequence[Model]) -> Model:
    """Show a section title followed by a model selector, whose value all tabs share."""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        show_section_title(title)
        return select_one_model(SessionState.inspected_model_name, "Model", models)


def _store_selection() -> None:
    state.compared_model_names = state.compared_models_selector


def _remove_unavailable_models() -> None:
    """Remove deleted and corrupt models from the selection, with a warning for each."""
    if stored_names := state.compared_model_names:
        available_names = [name for name in stored_names if not warn_if_model_unavailable(name)]
        state.compared_model_names = available_names or None  # None restores the default models


def _get_unique_titles(model_cards: Sequence[ModelCard]) -> dict[str, str]:
    """Map each model's name to its title, or to the name itself if the title is duplicated.

    Streamlit identifies an option by its displayed text, so that text must be unique.
    """
    titles = {model_card.name: model_card.title for model_card in model_cards}
    title_counts = Counter(titles.values())
    return {name: title if title_counts[title] == 1 else name for name, title in titles.items()}
