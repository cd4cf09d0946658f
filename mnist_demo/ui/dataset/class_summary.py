"""The mean image and the image count of each class."""

import altair as alt
import numpy as np
import streamlit as st

from mnist_demo.analysis.dataset_statistics import count_class_samples, get_class_means
from mnist_demo.array_types import ImageArray, LabelArray
from mnist_demo.datasets.dataset import SPLIT_NAMES, Dataset
from mnist_demo.models.model import Model
from mnist_demo.ui.components.charts import Columns, cache_chart_spec, show_chart
from mnist_demo.ui.components.colors import TEXT_COLOR
from mnist_demo.ui.components.gallery import show_gallery
from mnist_demo.ui.components.text import escape_markdown, show_section_title
from mnist_demo.ui.session_state import SelectedImage, open_inside_page

_SPLIT_COLORS = ("#5a6f96", "#c3cde0", "#8b9dc0")  # desaturated: saturated colors denote models
_MAX_CLASSES_AT_FULL_SIZE = 15


def show_class_summary(dataset: Dataset, model: Model | None) -> None:
    """Show the mean training image of each class, and a chart of the class sizes by split."""
    with st.spinner("Averaging the images, once for everyone"):
        mean_images = get_class_means(dataset)
    counts = np.array([count_class_samples(dataset, split_name) for split_name in SPLIT_NAMES])
    is_compact = len(dataset.classes) > _MAX_CLASSES_AT_FULL_SIZE
    image_column, chart_column = st.columns([3, 2], gap="large")
    with image_column, st.container(gap="xsmall"):
        _show_mean_images(dataset, model, mean_images, is_compact)
    with chart_column, st.container(gap="xsmall"):
        _show_class_counts(dataset.classes, counts, is_compact)


def _show_mean_images(
    dataset: Dataset, model: Model | None, mean_images: ImageArray, is_compact: bool
) -> None:
    show_section_title("The mean image of each class")
    clicked_label = show_gallery(
        mean_images, "mean_images", dataset.classes, size=56, max_columns=10 if is_compact else 5
    )
    if clicked_label is not None:
        caption = f"The mean image of {dataset.classes[clicked_label]}"
        selected_image = SelectedImage(mean_images[clicked_label], caption)
        open_inside_page(selected_image, model.name if model else None)
    st.caption(
        "Sharp where the training images agree, blurred where they vary. "
        "Click one to see what the model makes of it."
    )
    if dataset.credit:
        st.caption(f"Source: {escape_markdown(dataset.credit)}")


def _show_class_counts(classes: tuple[str, ...], counts: LabelArray, is_compact: bool) -> None:
    """Show `counts`, of shape (splits, classes), as stacked bars."""
    show_section_title(f"{counts.sum():,} images in {len(classes)} classes")
    columns: Columns = {
        "class": classes * len(SPLIT_NAMES),
        "split": np.repeat(SPLIT_NAMES, len(classes)),
        "split_index": np.repeat(range(len(SPLIT_NAMES)), len(classes)),
        "images": counts.ravel(),
    }
    height = 90 + len(classes) * (16 if is_compact else 32)
    show_chart(_build_count_chart(height), columns, "The number of images in each class")
    class_sizes = counts.sum(axis=0)
    min_size, max_size = class_sizes.min(), class_sizes.max()
    size_range = f"{max_size:,}" if min_size == max_size else f"from {min_size:,} to {max_size:,}"
    st.caption(
        f"Each class has {size_range} images: a model learns least about one that it seldom sees."
    )


@cache_chart_spec
def _build_count_chart(height: int) -> alt.TopLevelMixin:
    return (
        alt.Chart(height=height)
        .mark_bar()
        .encode(
            x=alt.X("images:Q", title=None).axis(tickCount=4, tickMinStep=1, format=",d"),
            y=alt.Y("class:N", sort=None, title=None)
            .axis(labelColor=TEXT_COLOR, labelFontSize=14, labelOverlap=False, labelLimit=110)
            .scale(paddingInner=0.22),
            color=alt.Color("split:N", title=None)
            .scale(domain=SPLIT_NAMES, range=_SPLIT_COLORS)
            .legend(orient="top", labelColor=TEXT_COLOR, labelFontSize=14),
            order="split_index:Q",
            tooltip=["class:N", "split:N", alt.Tooltip("images:Q", format=",")],
        )
    )
