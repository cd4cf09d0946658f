"""One input image and each model's prediction, shared by "Side by side" and "Stress test"."""

from collections import Counter
from collections.abc import Sequence
from string.templatelib import Template
from typing import NamedTuple

import streamlit as st

from mnist_demo.analysis.comparison import Comparison, ModelPrediction
from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.ui.compare.components import render_model_title
from mnist_demo.ui.components.canvas import (
    get_drawing,
)
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.gallery import select_dataset_image
from mnist_demo.ui.components.probability_bars import render_probability_bars
from mnist_demo.ui.components.text import has_long_class_names
from mnist_demo.ui.session_state import SelectedImage, open_inside_page, state

DRAWING_CAPTION = "Your drawing"


class ModelInput(NamedTuple):
    """The image that is passed to every compared model."""

    image: ImageArray | None  # None if there is neither a drawing nor a test image
    caption: str
    true_label: str = ""  # empty for a drawing


def get_test_input(dataset: Dataset, index: int | None) -> ModelInput | None:
    """Return the test image `index`, or None if `index` is None."""
    if index is None:
        return None
    image, caption = select_dataset_image(dataset, "test", index)
    return ModelInput(image, caption, dataset.classes[dataset.test.labels[index]])


def render_model_predictions(
    predictions: Sequence[ModelPrediction], true_label: str, is_pen_down: bool = False
) -> Template:
    """Render each model's predicted label and probabilities.

    Args:
        predictions: One prediction for each model.
        true_label: Marks each prediction as correct or incorrect. If it is empty, predictions
            that differ from the unique most frequent label are highlighted.
        is_pen_down: Whether the drawing is unfinished, so that nothing is highlighted yet.
    """
    label_counts = Counter(prediction.label for prediction in predictions)
    max_count = max(label_counts.values())
    has_unique_mode = list(label_counts.values()).count(max_count) == 1
    panels = []
    for model_card, label, classes, probabilities in predictions:
        if is_pen_down:
            css_class = ""
        elif true_label:
            css_class = "correct" if label == true_label else "incorrect"
        else:
            css_class = "" if has_unique_mode and label_counts[label] == max_count else "minority"
        bars = render_probability_bars(classes, probabilities, get_model_color(model_card))
        panels.append(
            t'<div class="model-prediction {css_class}">'
            t"<header>{render_model_title(model_card)}<b>{label}</b></header>{bars}</div>"
        )
    has_long_labels = any(has_long_class_names(prediction.classes) for prediction in predictions)
    layout_class = "long-labels" if has_long_labels else ""
    return t'<div class="model-predictions {layout_class}">{panels}</div>'


def show_inside_button(
    comparison: Comparison, image: SelectedImage | None, prefer_drawing: bool = False
) -> None:
    """Show a button that opens the Inside page with `image`, or with the drawing if it is None.

    With `prefer_drawing`, `image` is used only if the canvas is blank at the time of the click.
    The selected model is kept if it is being compared; otherwise the first one is selected.
    """
    model_names = [model.name for model in comparison.models]
    model_name = None if state.model_name in model_names else model_names[0]

    def inspect_input() -> None:
        open_inside_page(None if prefer_drawing and get_drawing().strokes else image, model_name)

    st.button(
        "Look inside",
        on_click=inspect_input,
        type="tertiary",
        icon=":material/network_node:",
    )
