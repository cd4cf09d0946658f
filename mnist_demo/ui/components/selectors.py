"""Model and dataset selectors. All pages share the selection, which survives a page switch."""

from collections.abc import Callable, Iterable, Mapping

import streamlit as st

from mnist_demo.datasets.classroom import CLASSROOM_DATASET_NAME, shared_classroom_dataset
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.datasets.registry import list_dataset_names, list_datasets
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import (
    DEFAULT_MODEL_NAME,
    is_model_registered,
    list_model_cards,
    list_model_names,
    load_model,
)
from mnist_demo.ui.components.text import show_notification
from mnist_demo.ui.session_state import Field, SessionState, create_widget_field, state

# With fewer options a selector has no text filter, which would open a phone's keyboard.
_MIN_FILTERABLE_OPTIONS = 15


def select_model(
    predicate: Callable[[ModelCard], bool] | None = None, width: int = 230
) -> Model | None:
    """Show the model selector and return the selected model, or None if none passes `predicate`."""
    model_cards, error_messages = list_model_cards()
    titles = {
        model_card.name: model_card.title
        for model_card in model_cards
        if predicate is None or predicate(model_card)
    }
    if not titles:
        return None
    if warn_if_model_unavailable(state.model_name):
        state.model_name = DEFAULT_MODEL_NAME
    for message in error_messages:
        _warn_once(message)
    icon = ":material/network_node:"
    name = select_option(SessionState.model_name, "Model", titles, width=width, icon=icon)
    return load_model(name)


def select_dataset(predicate: Callable[[Dataset], bool] | None = None, width: int = 200) -> Dataset:
    """Show a selector of the datasets that pass `predicate`, and return the selected one."""
    datasets, error_messages = list_datasets()
    datasets_by_name = {
        dataset.name: dataset for dataset in datasets if predicate is None or predicate(dataset)
    }
    if state.dataset_name not in list_dataset_names():
        _warn_once(
            "“Our class” has too few drawings now: it returns at about ten."
            if state.dataset_name == CLASSROOM_DATASET_NAME
            else f"The dataset {state.dataset_name!r} no longer exists."
        )
        state.dataset_name = SessionState.dataset_name.default
    for message in error_messages:
        _warn_once(message)
    titles = {name: dataset.title for name, dataset in datasets_by_name.items()}
    icon = ":material/grid_view:"
    name = select_option(SessionState.dataset_name, "Dataset", titles, width=width, icon=icon)
    if name == CLASSROOM_DATASET_NAME:
        return shared_classroom_dataset.load()
    return datasets_by_name[name]


def select_option(
    field: Field[str],
    label: str,
    titles: Mapping[str, str],
    default: str | None = None,
    *,
    width: int,
    icon: str | None = None,
) -> str:
    """Show a select box for `field`, and return the name of the option that it displays.

    The widget has its own key, so a page that cannot offer the field's value displays another
    option without overwriting the field.

    Args:
        field: The session state field that a user's selection is written to.
        label: The accessible name, which is not displayed.
        titles: The text of each option, by name.
        default: The option to display if the field's value is not in `titles`; None for the first.
        width: The width in pixels.
        icon: A Material icon shortcode.
    """
    name = field.get() if field.get() in titles else default or next(iter(titles))
    widget = create_widget_field(f"{field.key}_selector", name)
    return st.selectbox(
        label,
        list(titles),
        format_func=titles.__getitem__,
        key=widget.key,
        on_change=lambda: field.set(widget.get()),
        label_visibility="collapsed",
        icon=icon,
        filter_mode="fuzzy" if len(titles) >= _MIN_FILTERABLE_OPTIONS else None,
        width=width,
    )


def warn_if_model_unavailable(name: str) -> bool:
    """Return whether the model `name` is missing or corrupt, and if so tell the user which."""
    try:
        load_model(name)
    except UserError as error:
        exists = name in list_model_names()
        _warn_once(str(error) if exists else f"The model {name!r} has been deleted or renamed.")
        return True
    return False


def rerun_if_deleted(model_cards: Iterable[ModelCard], dataset: Dataset | None = None) -> None:
    """Rerun the whole page if a model or the dataset no longer exists.

    A fragment keeps the arguments of the last full run. The rerun lets the selectors report the
    deletion and select a replacement.
    """
    is_dataset_deleted = dataset is not None and dataset.name not in list_dataset_names()
    if is_dataset_deleted or not all(map(is_model_registered, model_cards)):
        st.rerun()


def _warn_once(message: str) -> None:
    """Show `message` once per session."""
    if message not in state.shown_warnings:
        state.shown_warnings.add(message)
        show_notification(message)
