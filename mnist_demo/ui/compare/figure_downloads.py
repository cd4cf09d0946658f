"""The buttons that download the confusion matrix and the grid of mistakes as images."""

from functools import partial
from typing import Literal

import streamlit as st

from mnist_demo.analysis.figures import render_png
from mnist_demo.analysis.model_evaluation import Evaluation
from mnist_demo.analysis.predictions import predict_split
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.utils.cache import shared_cache

MAX_MISTAKE_COUNT = 60

type FigureName = Literal["confusion-matrix", "mistakes"]


def show_figure_downloads(model: Model, dataset: Dataset) -> None:
    """Show both buttons. A figure is rendered only when its button is clicked."""
    container = st.container(horizontal=True, gap="medium")
    buttons: dict[FigureName, tuple[str, str]] = {
        "confusion-matrix": ("Matrix", "The confusion matrix"),
        "mistakes": ("Mistakes", f"Its {MAX_MISTAKE_COUNT} most confident mistakes"),
    }
    for figure_name, (label, description) in buttons.items():
        container.download_button(
            label,
            partial(render_figure, figure_name, model, dataset),
            f"{model.name}-{figure_name}.png",
            "image/png",
            help=f"{description}, as a PNG image for a report",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )


@shared_cache(
    8, key=lambda name, model, dataset: (name, model.model_card.id, model.name, dataset.id)
)
def render_figure(figure_name: FigureName, model: Model, dataset: Dataset) -> bytes:
    predictions = predict_split(model, dataset)
    evaluation = Evaluation(model, dataset, "test", dataset.test.images, predictions, warning="")
    if figure_name == "mistakes":
        return render_png(evaluation.plot_mistakes(MAX_MISTAKE_COUNT))
    return render_png(evaluation.plot_confusion_matrix())
