"""The dialog that imports a model file and adds it to the comparison."""

from pathlib import PurePath

import streamlit as st
from streamlit.typing import UploadedFile

from mnist_demo.analysis.comparison import MAX_COMPARED_MODELS
from mnist_demo.classroom.permissions import upload_model
from mnist_demo.datasets.registry import list_dataset_names
from mnist_demo.errors import UserError
from mnist_demo.models.input_scaling import INPUT_SCALINGS
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import list_used_model_names
from mnist_demo.models.upload import MAX_MODEL_MEGABYTES, UPLOAD_EXTENSIONS
from mnist_demo.ui.components.text import display_errors, escape_markdown
from mnist_demo.ui.session_state import get_user, is_simple_view, state
from mnist_demo.utils.storage import MAX_NAME_LENGTH, make_valid_name

_AUTODETECT_PLACEHOLDER = "Find out by scoring"


def show_upload_button() -> None:
    """Show the button that opens the upload dialog, to the teacher in the full view only."""
    if not get_user().is_teacher or is_simple_view():
        return
    if st.button("Upload", icon=":material/upload:", key="upload_model"):
        state.uploaded_model_card = None
        state.is_model_upload_open = True
    if state.is_model_upload_open:
        st.dialog("Add a model from your notebook", on_dismiss=_close_dialog)(_show_upload_form)()


def _close_dialog() -> None:
    state.is_model_upload_open = False


def _show_upload_form() -> None:
    files = st.file_uploader(
        "A Keras, ONNX or LiteRT model that reads 28×28 images",
        UPLOAD_EXTENSIONS,
        accept_multiple_files=True,
        max_upload_size=MAX_MODEL_MEGABYTES,
        help='From Keras: `model.save("mine.keras")`, or a `.json` together with its weights. '
        "From PyTorch: `torch.onnx.export`. A file that would run code is refused.",
        on_change=_clear_result,
    )
    files = sorted(files, key=lambda file: not _is_architecture(file))
    stem = PurePath(files[0].name).stem if files else ""
    default_name = make_valid_name(stem, list_used_model_names()) if files else ""
    entered_name = st.text_input(
        "Name", placeholder=default_name, max_chars=MAX_NAME_LENGTH, on_change=_clear_result
    )
    model_name = entered_name.strip() or default_name
    dataset_column, scaling_column = st.columns(2)
    dataset_name = dataset_column.selectbox(
        "It reads",
        list_dataset_names(),
        index=None,
        placeholder=_AUTODETECT_PLACEHOLDER,
        on_change=_clear_result,
    )
    input_scaling = scaling_column.selectbox(
        "It takes pixels",
        list(INPUT_SCALINGS),
        index=None,
        format_func=INPUT_SCALINGS.__getitem__,
        placeholder=_AUTODETECT_PLACEHOLDER,
        help="How images were scaled for its training. The wrong scaling lowers its accuracy.",
        on_change=_clear_result,
    )
    # A finished upload hides the button, so that a second click cannot add the model twice.
    is_pending = not state.uploaded_model_card
    button_container = st.empty()
    if is_pending and button_container.button("Add the model", type="primary", disabled=not files):
        with display_errors(), st.spinner("Opening and testing it", show_time=True):
            _select_uploaded_model(_import_files(files, model_name, dataset_name, input_scaling))
            button_container.empty()
    if model_card := state.uploaded_model_card:
        message = f"{model_card.name} scores {model_card.test_accuracy:.2%}. {model_card.note}"
        st.success(escape_markdown(message))
        if st.button("Compare it", on_click=_close_dialog):
            st.rerun()


def _clear_result() -> None:
    state.uploaded_model_card = None


def _is_architecture(file: UploadedFile) -> bool:
    return file.name.lower().endswith(".json")


def _import_files(
    files: list[UploadedFile], name: str, dataset_name: str | None, input_scaling: str | None
) -> ModelCard:
    model_file, *other_files = files
    if len(files) > (2 if _is_architecture(model_file) else 1):
        raise UserError(
            f"Upload one model file, or a Keras .json with its weights; got {len(files)} files."
        )
    weights_content = other_files[0].getvalue() if other_files else None
    return upload_model(
        get_user(),
        model_file.getvalue(),
        model_file.name,
        name,
        dataset_name,
        input_scaling,
        weights_content,
    )


def _select_uploaded_model(model_card: ModelCard) -> None:
    """Add the model to the comparison, and select it and its dataset on all pages."""
    state.uploaded_model_card = model_card
    state.model_name = model_card.name
    state.dataset_name = model_card.datasets[0].name
    retained_names = state.compared_models_selector[: MAX_COMPARED_MODELS - 1]
    state.compared_model_names = [*retained_names, model_card.name]
