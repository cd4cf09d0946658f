"""The t-SNE scatter plot of test images, with the user's drawing projected onto it."""

from functools import partial
from typing import Any

import altair as alt
import numpy as np
import streamlit as st

from mnist_demo.analysis.embeddings import (
    MAX_PROJECTION_POINTS,
    Projection,
    compute_projection,
    find_label_position,
    project_image,
)
from mnist_demo.analysis.sampling import sample_indices
from mnist_demo.analysis.tsne import MIN_TSNE_POINTS
from mnist_demo.array_types import IMAGE_SIZE
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.ui.components.canvas import preprocess_drawing
from mnist_demo.ui.components.charts import cache_chart_spec, rows_to_columns, show_chart
from mnist_demo.ui.components.colors import CLASS_COLORS, TEXT_COLOR
from mnist_demo.ui.components.gallery import encode_data_url, show_images
from mnist_demo.ui.components.text import has_long_class_names
from mnist_demo.ui.dataset.image_details import show_image_details
from mnist_demo.ui.session_state import Field, SessionState, state
from mnist_demo.utils.cache import shared_cache

_PIXEL_SOURCE, _FEATURE_SOURCE = "By pixels", "As the model sees them"
_CHART_EVENT = Field[dict[str, Any]]({}, key="embedding_plot")
_FIELD_NAMES = ("kind", "x", "y", "name", "color", "image_index", "image_url")
_NO_TOOLTIP_OR_ARIA: dict[str, Any] = {"tooltip": None, "aria": False}
_TSNE_HELP = (
    "t-SNE lays the images out so that those that are alike stay close. The axes mean nothing, "
    "nor do the gaps between clusters. The model's view is its last hidden layer, or its scores "
    "if it has none."
)


def show_embedding_plot(dataset: Dataset, model: Model | None) -> None:
    """Show the projection of pixels or of the features of `model`, and the selected image."""
    if dataset.split_sizes["test"] < MIN_TSNE_POINTS:
        st.info(f"A map needs {MIN_TSNE_POINTS} test images or more: add some, or choose another.")
        return
    plot_column, details_column = st.columns([7, 2], gap="medium")
    with plot_column, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            source = st.segmented_control(
                "Arrange",
                [_PIXEL_SOURCE, _FEATURE_SOURCE] if model else [_PIXEL_SOURCE],
                default=_PIXEL_SOURCE,
                required=True,
                key=SessionState.embedding_source.key,
                label_visibility="collapsed",
                persist_state="session",
            )
            feature_model = model if source == _FEATURE_SOURCE else None
            with st.spinner("Laying out the map, once for everyone"):
                projection = compute_projection(dataset, feature_model)
        position = state.embedding_position % len(projection.indices)
        _show_scatter_plot(dataset, feature_model, projection, position)
    with details_column, st.container(gap="xsmall"):
        selected_index = int(projection.indices[position])
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            with st.container(width="content"):
                show_images([("", dataset.test.images[selected_index])], size=84)
            st.button(
                "Next stray",
                on_click=_select_next_outlier,
                args=(projection.coordinates, dataset.test.labels[projection.indices]),
            )
        show_image_details(dataset, "test", selected_index, model, include_one_hot=False)


def _select_next_outlier(coordinates: np.ndarray, labels: np.ndarray) -> None:
    """Step through the points whose nearest neighbor has another label, for keyboard users."""
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
    np.fill_diagonal(distances, np.inf)
    positions = np.flatnonzero(labels[distances.argmin(axis=1)] != labels)
    if not len(positions):
        positions = np.arange(len(labels))
    next_index = np.searchsorted(positions, state.embedding_position % len(labels), side="right")
    state.embedding_position = int(positions[next_index % len(positions)])


def _select_clicked_point(indices: list[int]) -> None:
    for point in _CHART_EVENT.get()["selection"].get("clicked") or []:
        if point.get("image_index") in indices:
            state.embedding_position = indices.index(point["image_index"])


def _show_scatter_plot(
    dataset: Dataset, model: Model | None, projection: Projection, selected_position: int
) -> None:
    rows = _build_point_and_label_rows(dataset, projection)
    rows.append(("selected", *rows[selected_position][1:]))
    drawing = preprocess_drawing(dataset.framing)
    if drawing is not None:
        x, y = project_image(projection, drawing, model).tolist()
        rows.append(("drawing", x, y, "Your drawing", "", -1, encode_data_url(drawing)))
    has_large_labels = len(dataset.classes) <= 15 and not has_long_class_names(dataset.classes)
    show_chart(
        _build_scatter_chart(26 if has_large_labels else 14),
        rows_to_columns(_FIELD_NAMES, rows),
        "A map of test images, colored by class",
        key=_CHART_EVENT.key,
        on_select=partial(_select_clicked_point, projection.indices.tolist()),
        selection_mode="clicked",
    )
    explanation = (
        "A model that has learned pulls the classes apart; strays are its likely mistakes."
        if model
        else "By pixels alone, classes that share strokes run into each other."
    )
    hint = " Draw something on Draw and it appears here." if drawing is None else ""
    indices = projection.indices
    st.caption(
        f"{len(indices):,} test images: point at one, or click it. {explanation}{hint}",
        help=_TSNE_HELP,
    )


def _build_point_and_label_rows(dataset: Dataset, projection: Projection) -> list[tuple[Any, ...]]:
    """Return one row of `_FIELD_NAMES` for each image, then one for each class label."""
    labels = dataset.test.labels[projection.indices]
    rows: list[tuple[Any, ...]] = [
        ("point", x, y, dataset.classes[label], _get_class_color(label), index, image_url)
        for (x, y), label, index, image_url in zip(
            projection.coordinates.tolist(),
            labels,
            projection.indices.tolist(),
            _encode_thumbnails(dataset),
            strict=True,
        )
    ]
    for label in np.unique(labels):
        x, y = find_label_position(projection.coordinates, labels == label).tolist()
        rows.append(("label", x, y, dataset.classes[label][:20], _get_class_color(label), -1, ""))
    return rows


def _get_class_color(label: int) -> str:
    return CLASS_COLORS[label % len(CLASS_COLORS)]


@shared_cache(4)
def _encode_thumbnails(dataset: Dataset) -> list[str]:
    """Return a data URL for each point, quantized to 8 gray levels to reduce the payload."""
    indices = sample_indices(dataset.split_sizes["test"], MAX_PROJECTION_POINTS)
    return [encode_data_url(image) for image in dataset.test.images[indices] // 32 * 36]


@cache_chart_spec
def _build_scatter_chart(font_size: int) -> alt.TopLevelMixin:
    base = alt.Chart().encode(
        x=alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-0.05, 1.05], nice=False)),
        y=alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[-0.05, 1.1], nice=False)),
    )
    points, labels, drawing, selected = (
        base.transform_filter(alt.datum.kind == kind)
        for kind in ("point", "label", "drawing", "selected")
    )
    clicked = alt.selection_point("clicked", fields=["image_index"], toggle=False, empty=False)
    hovered = alt.selection_point(
        "hovered", fields=["image_index"], on="pointerover", clear="pointerout", empty=False
    )
    # A wide transparent stroke enlarges the hit area of each point.
    circles = points.mark_circle(
        size=36, opacity=0.65, stroke="transparent", strokeWidth=8, **_NO_TOOLTIP_OR_ARIA
    )
    text_style: dict[str, Any] = {"fontWeight": 700, **_NO_TOOLTIP_OR_ARIA}
    label_outlines = labels.mark_text(
        fontSize=font_size, strokeWidth=font_size / 2, strokeJoin="round", **text_style
    )
    return alt.layer(
        circles.encode(color=alt.Color("color:N", scale=None)).add_params(clicked, hovered),
        label_outlines.encode(text="name:N", stroke=alt.Stroke("color:N", scale=None)),
        labels.mark_text(fontSize=font_size, color="white", **text_style).encode(text="name:N"),
        drawing.mark_text(text="▼", fontSize=16, dy=-7, color=TEXT_COLOR, **text_style),
        _build_image_layer(drawing, 42, yOffset=-34),
        drawing.mark_text(fontSize=14, dy=-64, color=TEXT_COLOR, **text_style).encode(
            text="name:N"
        ),
        _build_image_layer(selected, IMAGE_SIZE),
        _build_image_layer(points.transform_filter(hovered), 3 * IMAGE_SIZE),
    ).properties(height=450, autosize=alt.AutoSizeParams(type="none", contains="padding"))


def _build_image_layer(chart: alt.Chart, size: int, **mark_options: Any) -> alt.Chart:
    return chart.mark_image(
        width=size, height=size, smooth=False, **_NO_TOOLTIP_OR_ARIA, **mark_options
    ).encode(url="image_url:N")
