"""The "More" menu of a saved model: train it further, rename, delete and download."""

from collections.abc import Callable

import streamlit as st

from mnist_demo.classroom import permissions
from mnist_demo.models.history import format_history_csv
from mnist_demo.models.model import KERAS_FILE
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import (
    BUNDLED_MODEL_NAMES,
    get_model_directory,
    load_history,
    read_training_script,
)
from mnist_demo.ui.components.actions import show_action_button
from mnist_demo.ui.components.selectors import rerun_if_deleted
from mnist_demo.ui.components.text import escape_markdown
from mnist_demo.ui.session_state import Field, get_user, is_simple_view
from mnist_demo.ui.train.form_state import load_model_settings
from mnist_demo.ui.train.run_selection import clear_run_selection, select_run
from mnist_demo.utils.storage import MAX_NAME_LENGTH


def show_model_menu(model_card: ModelCard) -> None:
    """Show the actions that are possible for this model and user, if there are any."""
    name, is_teacher = model_card.name, get_user().is_teacher
    is_editable = is_teacher and name not in BUNDLED_MODEL_NAMES
    if not (model_card.is_trainable or is_editable):
        return
    with st.popover("More"), st.container(gap="xsmall"):
        if model_card.is_trainable:
            _show_load_settings_button("Train further", model_card, as_parent=True)
        if model_card.recipe and not is_simple_view():
            _show_load_settings_button("Run again with one change", model_card, as_parent=False)
        if is_editable and st.button("Rename or delete", width="stretch"):
            _show_edit_dialog(model_card)
        if model_card.is_trainable:
            keras_path = get_model_directory(name) / KERAS_FILE
            _show_download_button("Keras model", f"{name}.keras", keras_path.read_bytes)
        if history := load_history(name):
            _show_download_button(
                "Metrics as CSV", f"{name}.csv", lambda: format_history_csv(history)
            )
        if script := read_training_script(name):
            _show_download_button("Keras script", "train.py", lambda: script)
        if model_card.recipe and is_teacher:
            st.caption(
                "To open this run in TensorBoard (in a checkout, start with `python run.py`):"
            )
            st.code(f'mnist-demo tensorboard "{name}"', language=None)


def _show_load_settings_button(label: str, model_card: ModelCard, *, as_parent: bool) -> None:
    def load_settings() -> None:
        load_model_settings(model_card, as_parent)
        select_run(model_card.id)

    st.button(label, on_click=load_settings, width="stretch")


def _show_download_button(
    label: str, file_name: str, read_content: Callable[[], bytes | str]
) -> None:
    st.download_button(
        label,
        read_content,
        file_name,
        on_click="ignore",
        icon=":material/download:",
        width="stretch",
    )


@st.dialog("Rename or delete")
def _show_edit_dialog(model_card: ModelCard) -> None:
    rerun_if_deleted([model_card])
    name, name_field = model_card.name, Field(model_card.name, f"rename_input_{model_card.id}")

    def rename_model() -> None:
        permissions.rename_model(get_user(), name, name_field.get().strip())
        select_run(model_card.id)
        st.rerun()  # closes the dialog even if the name is unchanged

    def delete_model() -> None:
        permissions.delete_model(get_user(), name)
        clear_run_selection()

    st.text_input("Name", name, key=name_field.key, max_chars=MAX_NAME_LENGTH)
    show_action_button("Rename", rename_model, key="rename_model")
    st.divider()
    is_confirmed = st.checkbox(f"Yes, delete {escape_markdown(name)} for good")
    show_action_button("Delete", delete_model, key="delete_model", disabled=not is_confirmed)
