"""The input panel: the canvas, or an image from a dataset or another page, and its prediction."""

import logging
import random
from string.templatelib import Template

import streamlit as st

from mnist_demo.analysis.provenance import find_training_dataset
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.datasets.mnist import BUNDLED_DATASETS
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.ui.components.canvas import (
    get_drawing,
    render_canvas_placeholder,
    show_canvas,
    show_canvas_toolbar,
)
from mnist_demo.ui.components.gallery import render_figure, select_dataset_image
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import format_probability
from mnist_demo.ui.inside.context import InputSource
from mnist_demo.ui.live.view import LiveInput, Patches, check_models_registered, start_live_view
from mnist_demo.ui.session_state import SelectedImage, state

logger = logging.getLogger(__name__)


def select_input(model: Model, is_tab_live: bool, subject: str = "It") -> InputSource:
    """Show the canvas or the selected image, its toolbar and the prediction of `model`.

    Args:
        model: The inspected model.
        is_tab_live: Whether the open tab follows the pen. Otherwise it reruns at pen-up.
        subject: What the prediction's sentence calls `model`.
    """
    training_dataset, framing = _find_readable_dataset(model), model.model_card.framing
    example_dataset = training_dataset or next(
        dataset for dataset in BUNDLED_DATASETS.values() if dataset.framing == framing
    )
    example_image = select_dataset_image(example_dataset, "test", 0)
    selected_image, strokes = _update_selected_image(), get_drawing().strokes
    source = InputSource(model, training_dataset, strokes, selected_image, example_image)
    is_drawing_hidden = bool(selected_image and strokes)
    with st.container(key="canvas_with_placeholder"):
        view = start_live_view("inside_input", _render_input, source, is_tab_live, subject)
        if selected_image and is_drawing_hidden:
            show_html(render_figure(selected_image.pixels))
        else:
            show_canvas("inside_canvas", rerun_on_stroke=not is_tab_live)
            view.show_html("placeholder")
    view.show_html("input_summary")
    with st.container(key="inside_toolbar"):
        if is_drawing_hidden:
            st.button("Back to my drawing", on_click=_clear_selected_image, width="stretch")
        else:
            show_canvas_toolbar(None)
        with st.container(key="canvas_toolbar_another_image"):
            st.button(
                "Another image",
                on_click=_select_random_image,
                args=(example_dataset,),
                width="stretch",
            )
    return source


def _update_selected_image() -> SelectedImage | None:
    """Return `state.selected_image`, after clearing it if the user has drawn since selecting it."""
    selected_image, strokes = state.selected_image, get_drawing().strokes
    previous_image, previous_strokes = state.last_inspected_input
    if selected_image is previous_image and strokes and strokes != previous_strokes:
        _clear_selected_image()
    state.last_inspected_input = state.selected_image, strokes
    return state.selected_image


def _clear_selected_image() -> None:
    state.selected_image = None


def _select_random_image(dataset: Dataset) -> None:
    index = random.randrange(dataset.split_sizes["test"])
    state.selected_image = select_dataset_image(dataset, "test", index)


def _find_readable_dataset(model: Model) -> Dataset | None:
    """Return the model's training dataset, unless it is deleted, empty or corrupt."""
    dataset = find_training_dataset(model.model_card)
    try:
        return dataset if dataset and len(dataset.test.labels) else None
    except UserError as error:
        logger.warning("Cannot read the test images of %r: %s", model.name, error)
        return None


def _render_input(
    live_input: LiveInput, source: InputSource, is_tab_live: bool, subject: str
) -> Patches:
    if not live_input.is_pen_down:
        check_models_registered([source.model.model_card])
    image = source.get_dataset_image(live_input)
    # The style sheet fades a tab that still shows the previous input.
    css_class = "" if is_tab_live or live_input.strokes == source.strokes else "outdates-tab"
    summary = _render_prediction(live_input, source, subject)
    return {
        "placeholder": render_canvas_placeholder(image.pixels if image else None),
        "input_summary": t'<p class="input-summary {css_class}" aria-live="polite">{summary}</p>',
    }


def _render_prediction(live_input: LiveInput, source: InputSource, subject: str) -> Template:
    try:
        image, caption = source.get_input(live_input)
    except UserError:
        return t"<small>Your drawing</small>{'…' if live_input.is_pen_down else 'No answer yet'}"
    [prediction] = source.model.predict_batch(image[None])
    is_unsure = prediction.unsure and not live_input.is_pen_down  # a partial digit is always novel
    warning = t"<em>This is like nothing it was trained on.</em>" if is_unsure else t""
    return (
        t"<small>{caption}</small>{subject} says <b>{prediction.label}</b> "
        t"at&nbsp;{format_probability(prediction.probability)}{warning}"
    )
