"""The warning that accompanies scores on images unlike a model's training data."""

from collections.abc import Sequence

import streamlit as st

from mnist_demo.analysis.provenance import is_same_source
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.ui.components.text import escape_markdown
from mnist_demo.utils.cache import shared_cache


def show_data_mismatch(models: Sequence[Model], dataset: Dataset) -> None:
    """Warn once if most of the test images of `dataset` are unfamiliar to any of `models`."""
    messages = (_describe_mismatch(model, dataset) for model in models)
    if message := next(filter(None, messages), ""):
        st.warning(escape_markdown(message), icon=":material/warning:")


@shared_cache(256, key=lambda model, dataset: (model.model_card.id, dataset.id))
def _describe_mismatch(model: Model, dataset: Dataset) -> str:
    if any(is_same_source(usage, dataset) for usage in model.model_card.datasets):
        return ""
    return model.describe_data_mismatch(dataset.test.images)
