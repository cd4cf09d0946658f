"""Dataset download, and the teacher's dialogs that upload and delete a dataset."""

from functools import partial

import numpy as np
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mnist_demo.analysis.sampling import interleave_classes
from mnist_demo.array_types import Framing
from mnist_demo.classroom.permissions import (
    MAX_DATASET_FILE_MEGABYTES,
    delete_dataset,
    preview_dataset_upload,
    save_dataset_upload,
)
from mnist_demo.datasets.classroom import is_classroom_dataset_name
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.datasets.export import export_npz
from mnist_demo.datasets.importers.limits import MAX_CLASS_COUNT, MAX_IMAGE_COUNT
from mnist_demo.datasets.importers.pipeline import ImportPreview
from mnist_demo.datasets.mnist import BUNDLED_DATASETS
from mnist_demo.datasets.registry import list_dataset_names
from mnist_demo.ui.components.gallery import show_images
from mnist_demo.ui.components.text import display_errors, escape_markdown
from mnist_demo.ui.session_state import SessionState, get_user, is_simple_view, state
from mnist_demo.utils.cache import array_cache
from mnist_demo.utils.storage import MAX_NAME_LENGTH, make_valid_name

PREVIEW_IMAGE_COUNT = 20  # or one per class, if there are more classes
_FRAMING_TITLES: dict[Framing, str] = {"digit": "Writing", "object": "Objects"}


def show_dataset_actions(dataset: Dataset) -> None:
    """Show Download and, for the teacher, Upload and Delete with their dialogs."""
    if is_simple_view():
        return
    st.download_button(
        "Download",
        partial(_get_npz_bytes, dataset),  # called only on a click
        f"{dataset.name}.npz",
        "application/octet-stream",
        icon=":material/download:",
        help="The whole dataset as one .npz file, which NumPy reads.",
        on_click="ignore",
    )
    if not get_user().is_teacher:
        return
    if st.button("Upload", icon=":material/upload:"):
        state.dataset_dialog = "upload"
    is_imported = not (dataset.name in BUNDLED_DATASETS or is_classroom_dataset_name(dataset.name))
    if is_imported and st.button("Delete", icon=":material/delete:"):
        state.dataset_dialog = "delete"
    if state.dataset_dialog == "upload":
        _show_upload_dialog()
    elif state.dataset_dialog == "delete" and is_imported:
        _show_delete_dialog(dataset)


def _get_npz_bytes(dataset: Dataset) -> bytes:
    """Return the exported file, cached because many users may request it concurrently."""
    buffer = array_cache.get_or_compute(
        ("npz", dataset.id), lambda: np.frombuffer(export_npz(dataset), np.uint8)
    )
    return buffer.tobytes()


def _close_dialog() -> None:
    state.dataset_dialog = None
    state.dataset_preview = None


@st.dialog("Delete this dataset?", on_dismiss=_close_dialog)
def _show_delete_dialog(dataset: Dataset) -> None:
    image_count = sum(dataset.split_sizes.values())
    st.markdown(
        f"**{escape_markdown(dataset.title)}** and its {image_count:,} images will be "
        "gone for good. Models that learned from it are kept."
    )
    with st.container(horizontal=True):
        is_confirmed = st.button("Delete for good", type="primary")
        is_canceled = st.button("Keep it")
    with display_errors():
        if is_confirmed:
            delete_dataset(get_user(), dataset.name)
            state.dataset_name = SessionState.dataset_name.default
        if is_confirmed or is_canceled:
            _close_dialog()
            st.rerun()


@st.dialog("Add your own dataset", width="medium", on_dismiss=_close_dialog)
def _show_upload_dialog() -> None:
    files = st.file_uploader(
        "Tables, NumPy or IDX files, or a zip with one directory of images for each class",
        accept_multiple_files=True,
        max_upload_size=MAX_DATASET_FILE_MEGABYTES,
        key="dataset_files",
    )
    if not files:
        st.caption(
            f"Up to {MAX_DATASET_FILE_MEGABYTES:,} MB a file, {MAX_IMAGE_COUNT:,} images and "
            f"{MAX_CLASS_COUNT} classes. You see what was found before anything is saved."
        )
        return
    default_name = make_valid_name(
        files[0].name.split(".")[0], list_dataset_names(), is_reserved=is_classroom_dataset_name
    )
    name_column, classes_column, framing_column = st.columns(3)
    name = name_column.text_input("Name", placeholder=default_name, max_chars=MAX_NAME_LENGTH)
    classes_text = classes_column.text_input(
        "Class names", placeholder="Optional", help="For numbered labels, lowest first: cat, dog"
    )
    framing = framing_column.selectbox(
        "The images are of",
        list(_FRAMING_TITLES),
        index=None,
        format_func=_FRAMING_TITLES.__getitem__,
        placeholder="Find out",
        help="Writing is centered with a margin, as in MNIST. Objects fill the square.",
    )
    with display_errors():
        preview = _get_preview(files, framing, classes_text)
        _show_preview(preview)
        if st.button("Save the dataset", type="primary"):
            dataset = save_dataset_upload(get_user(), name.strip() or default_name, preview)
            state.dataset_name = dataset.name
            _close_dialog()
            st.rerun()


def _get_preview(
    files: list[UploadedFile], framing: Framing | None, classes_text: str
) -> ImportPreview:
    """Parse `files`, or return the session's cached preview if no argument has changed."""
    cache_key = [file.file_id for file in files], framing, classes_text
    if state.dataset_preview is None or state.dataset_preview[0] != cache_key:
        classes = None
        if classes_text.strip():
            classes = [class_name.strip() for class_name in classes_text.split(",")]
        with st.spinner("Reading and checking every image", show_time=True):
            named_files = [(file.name, file) for file in files]
            preview = preview_dataset_upload(get_user(), named_files, framing, classes)
        state.dataset_preview = cache_key, preview
    return state.dataset_preview[1]


def _show_preview(preview: ImportPreview) -> None:
    class_count = len(preview.classes)
    sizes = ", ".join(f"{len(split.labels):,} {name}" for name, split in preview.splits.items())
    st.markdown(f"**{preview.image_count:,} images in {class_count} classes:** {sizes}.")
    sample_count = max(PREVIEW_IMAGE_COUNT, class_count)
    images, labels = interleave_classes(preview.splits["train"], sample_count)
    show_images(zip((preview.classes[label] for label in labels), images, strict=True), size=56)
    for warning in preview.warnings:
        st.caption(escape_markdown(warning))
