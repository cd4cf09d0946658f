"""The image browser: a paginated gallery of one split, with class and prediction filters."""

import math
import random

import numpy as np
import streamlit as st

from mnist_demo.analysis.predictions import (
    PredictionFilter,
    SplitPredictions,
    find_confident_errors,
    find_misclassified,
    predict_split,
    sort_by_confidence,
)
from mnist_demo.analysis.sampling import filter_indices
from mnist_demo.array_types import LabelArray
from mnist_demo.datasets.dataset import SPLIT_NAMES, Dataset
from mnist_demo.models.model import Model
from mnist_demo.ui.components.data_mismatch import show_data_mismatch
from mnist_demo.ui.components.gallery import get_clicked_id, show_gallery
from mnist_demo.ui.components.text import format_count, format_label_pairs, has_long_class_names
from mnist_demo.ui.dataset.image_details import show_image_details, show_pixel_values
from mnist_demo.ui.session_state import SessionState, is_simple_view, state

GALLERY_KEY = "thumbnails"
NO_FILTER = "All images"
PREDICTION_FILTERS: dict[str, PredictionFilter] = {
    "Model's mistakes": find_misclassified,
    "Least sure": sort_by_confidence,
    "Confidently wrong": find_confident_errors,
}
_SPLIT_DESCRIPTIONS = {
    "train": "The model learns from these.",
    "validation": "These check on the model while it learns.",
    "test": "These are kept back for the final score.",
}


def show_browser(dataset: Dataset, model: Model | None) -> None:
    """Show the filters, one page of matching images, and the details of the selected image."""
    split_name, label, filter_name = _show_filters(dataset, model)
    split = dataset.get_split(split_name)
    indices, predictions, model_id = np.arange(len(split.labels)), None, None
    if model and filter_name in PREDICTION_FILTERS:
        with st.spinner(f"Reading {len(indices):,} images, once for everyone", show_time=True):
            predictions = predict_split(model, dataset, split_name)
        indices, model_id = PREDICTION_FILTERS[filter_name](predictions), model.model_card.id
        show_data_mismatch([model], dataset)
    indices = filter_indices(indices, split.labels, label, state.shuffle_seed)
    if not len(indices):
        has_images = label is None or label in split.labels
        is_error_free = predictions and has_images
        reason = "The model makes no mistake here" if is_error_free else "No image is here"
        st.info(f"{reason}: try another split, class or filter.")
        return
    page_size = 24 if has_long_class_names(dataset.classes) else 48
    query = (dataset.name, split_name, label, filter_name, model_id, state.shuffle_seed)
    selected_index = _update_selection(indices, query)
    page_start = state.browser_position // page_size * page_size
    page_indices = indices[page_start : page_start + page_size]
    with st.container(key="browser"):
        with st.container(gap="xsmall"):
            _show_thumbnails(dataset, split_name, page_indices, selected_index, model, predictions)
            _show_pagination(len(indices), page_size)
            description = (
                "Label → the model's answer." if predictions else _SPLIT_DESCRIPTIONS[split_name]
            )
            st.caption(f"{description} Click one to see it as the model does.")
        with st.container(gap="xsmall"):
            show_pixel_values(split.images[selected_index])
        with st.container(gap="xsmall"):
            show_image_details(dataset, split_name, selected_index, model)


def _show_filters(dataset: Dataset, model: Model | None) -> tuple[str, int | None, str]:
    """Return the selected split name, class label (None for all classes) and filter name."""
    SessionState.split_name.initialize()
    split_sizes = dataset.split_sizes
    with st.container(key="browser_filters", horizontal=True, vertical_alignment="center"):
        split_name = st.segmented_control(
            "Split",
            SPLIT_NAMES,
            format_func=lambda name: f"{name.title()} :small[:gray[{split_sizes[name]:,}]]",
            required=True,
            key=SessionState.split_name.key,
            on_change=_handle_split_change,
            label_visibility="collapsed",
            persist_state="session",
        )
        split_name = split_name or SessionState.split_name.default
        class_name = st.selectbox(
            "Class",
            dataset.classes,
            index=None,
            placeholder="Every class",
            key=SessionState.class_filter.key,
            label_visibility="collapsed",
            filter_mode=None if len(dataset.classes) < 15 else "fuzzy",
            persist_state="session",
            width=150,
        )
        filter_name = st.selectbox(
            "Show",
            [NO_FILTER, *PREDICTION_FILTERS] if model else [NO_FILTER],
            key=SessionState.prediction_filter.key,
            on_change=_handle_filter_change,
            label_visibility="collapsed",
            filter_mode=None,
            persist_state="session",
            width=180,
        )
        st.button("Shuffle", icon=":material/shuffle:", on_click=_shuffle_images)
        if not is_simple_view():
            st.number_input(
                "Go to image",
                min_value=0,
                max_value=None,
                value=None,
                placeholder="Go to number",
                key=SessionState.image_index_input.key,
                on_change=_handle_index_input,
                args=(split_sizes[split_name],),
                label_visibility="collapsed",
                width=130,
            )
    label = dataset.classes.index(class_name) if class_name in dataset.classes else None
    return split_name, label, filter_name


def _handle_split_change() -> None:
    state.has_selected_split = True
    state.shuffle_seed = 0


def _handle_filter_change() -> None:
    state.shuffle_seed = 0  # each prediction filter defines its own sort order
    if not state.has_selected_split:
        state.split_name = "test"  # a model is evaluated on images that it was not trained on


def _shuffle_images() -> None:
    state.shuffle_seed = random.randrange(1, 2**32)


def _handle_index_input(image_count: int) -> None:
    index, state.image_index_input = state.image_index_input, None
    if index is None:
        return
    if index >= image_count:
        st.toast(f"This split's image indices are from 0 to {image_count - 1:,}; got {index:,}.")
        return
    state.class_filter = None
    state.prediction_filter = NO_FILTER
    state.shuffle_seed = 0
    state.requested_image_index = index


def _update_selection(indices: LabelArray, query: tuple[object, ...]) -> int:
    """Update `state.browser_position`, which also determines the page, and return its image index.

    Args:
        indices: The indices of the matching images, in display order.
        query: The selections that produced `indices`. A change resets the position to 0.
    """
    if state.browser_query != query:
        state.browser_query, state.browser_position = query, 0
    requested_index = state.requested_image_index
    del state.requested_image_index
    if requested_index is None:
        # The gallery highlights the selection, so its click is read before it is rendered.
        requested_index = get_clicked_id(GALLERY_KEY)
    if requested_index is not None and requested_index in indices:
        state.browser_position = int(np.flatnonzero(indices == requested_index)[0])
    state.browser_position = min(state.browser_position, len(indices) - 1)
    return int(indices[state.browser_position])


def _show_thumbnails(
    dataset: Dataset,
    split_name: str,
    indices: LabelArray,
    selected_index: int,
    model: Model | None,
    predictions: SplitPredictions | None,
) -> None:
    images, labels = dataset.get_split(split_name).take(indices)
    captions, is_correct = [dataset.classes[label] for label in labels], []
    if model and predictions:
        captions = format_label_pairs(
            model.classes, predictions.labels[indices], "→", predictions.predicted_labels[indices]
        )
        is_correct = predictions.is_correct[indices].tolist()
    size, max_columns = (60, 6) if has_long_class_names(dataset.classes) else (40, 8)
    image_ids = indices.tolist()
    show_gallery(
        images, GALLERY_KEY, captions, is_correct, image_ids, selected_index, size, max_columns
    )


def _show_pagination(image_count: int, page_size: int) -> None:
    page_number = state.browser_position // page_size + 1
    page_count = math.ceil(image_count / page_size)

    def change_page(offset: int) -> None:
        page_index = (state.browser_position // page_size + offset) % page_count
        state.browser_position = page_index * page_size

    with st.container(key="pagination", horizontal=True, vertical_alignment="center"):
        st.button("Back", on_click=change_page, args=(-1,), disabled=page_count == 1)
        st.text(f"{format_count(image_count, 'image')} · page {page_number:,} of {page_count:,}")
        st.button("Next", on_click=change_page, args=(1,), disabled=page_count == 1)
