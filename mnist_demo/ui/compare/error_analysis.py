"""The "Mistakes" tab: per-class accuracy, the confusion matrix and the misclassified images."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import streamlit as st

from mnist_demo.analysis.classification_metrics import (
    compute_class_accuracy,
    compute_confusion_matrix,
    find_most_frequent_error,
)
from mnist_demo.analysis.comparison import Comparison, EvaluationResult
from mnist_demo.array_types import LabelArray
from mnist_demo.models.model import Model
from mnist_demo.ui.compare.components import check_test_split, evaluate_models, show_test_gallery
from mnist_demo.ui.compare.confusion_matrix import MatrixCell, select_matrix_cell
from mnist_demo.ui.compare.figure_downloads import show_figure_downloads
from mnist_demo.ui.compare.model_selection import select_inspected_model
from mnist_demo.ui.components.charts import cache_chart_spec, rows_to_columns, show_chart
from mnist_demo.ui.components.colors import TEXT_COLOR, get_model_color
from mnist_demo.ui.components.text import (
    format_count,
    format_label_pairs,
    has_long_class_names,
    show_section_title,
)

MAX_GALLERY_IMAGES = 36
CHART_HEIGHT_PIXELS = 456  # aligns each class with its row in the confusion matrix
_GALLERY_KEY = "misclassified_images"


def show_error_analysis_tab(comparison: Comparison) -> None:
    """Show every model's per-class accuracy, and one model's confusion matrix and errors."""
    if not check_test_split(comparison):
        return
    results = evaluate_models(comparison)
    labels, class_count = comparison.dataset.test.labels, len(comparison.classes)
    matrices = {
        model: compute_confusion_matrix(labels, result.predicted_labels, class_count)
        for model, result in results.items()
    }
    with st.container(key="error_analysis_layout"):
        with st.container(gap="xsmall"):
            _show_class_accuracy(comparison, matrices)
        with st.container(gap="xsmall"):
            model = select_inspected_model("Confusion matrix of", comparison.models)
            error_indices = np.flatnonzero(~results[model].is_correct).tolist()
            default_cell = None
            if len(error_indices) > MAX_GALLERY_IMAGES:
                default_cell = find_most_frequent_error(matrices[model])
            selected_cell = select_matrix_cell(comparison, matrices[model], default_cell)
        with st.container(gap="xsmall"):
            if selected_cell:
                _show_cell_images(comparison, model, results[model], selected_cell)
            else:
                _show_all_errors(comparison, model, results[model], error_indices)
            show_figure_downloads(model, comparison.dataset)


def _show_class_accuracy(comparison: Comparison, matrices: Mapping[Model, LabelArray]) -> None:
    show_section_title("Accuracy by class")
    class_rows, overall_rows = [], []
    for model_index, (model, matrix) in enumerate(matrices.items()):
        # A vertical offset in pixels keeps points with equal accuracy from overlapping.
        y_offset = 4 * (model_index - (len(matrices) - 1) / 2)
        model_fields = y_offset, model.model_card.title, get_model_color(model.model_card)
        accuracies = zip(comparison.classes, compute_class_accuracy(matrix), strict=True)
        class_rows += [
            (*model_fields, class_name, accuracy)
            for class_name, accuracy in accuracies
            if not np.isnan(accuracy)
        ]
        overall_rows.append((*model_fields, "Overall", matrix.trace() / matrix.sum()))
    height = max(CHART_HEIGHT_PIXELS, 20 * len(class_rows) // len(matrices))
    is_scrollable = height > CHART_HEIGHT_PIXELS
    if is_scrollable:  # lowest accuracy first, so that it is visible without scrolling
        rows = overall_rows + sorted(class_rows, key=lambda row: row[-1])
    else:
        rows = class_rows + overall_rows
    axis_min = min(int(min(row[-1] for row in rows) * 20), 19) / 20  # a multiple of 5%
    with st.container(height=CHART_HEIGHT_PIXELS if is_scrollable else "content", border=False):
        columns = rows_to_columns(("y_offset", "model", "color", "class", "accuracy"), rows)
        spec = _build_class_accuracy_chart(height, axis_min)
        show_chart(spec, columns, "Each model's accuracy on each class")
    st.caption("Dots far to the left are the hard classes.")


def _show_all_errors(
    comparison: Comparison, model: Model, result: EvaluationResult, error_indices: list[int]
) -> None:
    """Show all misclassified images, for a model with only one or two in each matrix cell."""
    error_count, image_count = len(error_indices), len(result.is_correct)
    show_section_title(
        f"{format_count(error_count, 'mistake')} in {format_count(image_count, 'test image')}"
    )
    true_labels = comparison.dataset.test.labels[error_indices]
    predicted_labels = result.predicted_labels[error_indices]
    captions = format_label_pairs(comparison.classes, true_labels, "→", predicted_labels)
    column_count = 5 if has_long_class_names(comparison.classes) else 7
    show_test_gallery(comparison, model, error_indices, _GALLERY_KEY, column_count, captions)
    if error_indices:
        st.caption("Label → its answer. Could you read them? Click one to look inside.")


def _show_cell_images(
    comparison: Comparison, model: Model, result: EvaluationResult, cell: MatrixCell
) -> None:
    true_label, predicted_label = cell
    classes, labels = comparison.classes, comparison.dataset.test.labels
    cell_mask = (labels == true_label) & (result.predicted_labels == predicted_label)
    indices = np.flatnonzero(cell_mask).tolist()
    show_section_title(
        f"{format_count(len(indices), 'image')} labeled {classes[true_label]} "
        f"and read as {classes[predicted_label]}"
    )
    show_test_gallery(comparison, model, indices[:MAX_GALLERY_IMAGES], _GALLERY_KEY, max_columns=6)
    if indices:
        prefix = f"The first {MAX_GALLERY_IMAGES}. " if len(indices) > MAX_GALLERY_IMAGES else ""
        st.caption(f"{prefix}Could you read them? Click one to look inside.")
    else:
        st.caption("No test image fell in this cell.")


@cache_chart_spec
def _build_class_accuracy_chart(height: int, axis_min: float) -> alt.LayerChart:
    base_chart = alt.Chart().encode(
        y=alt.Y("class:N", sort=None, title=None).axis(labelLimit=110, labelOverlap=False)
    )
    scale = alt.Scale(domain=[axis_min, 1], zero=False)
    x = alt.X("accuracy:Q", title=None, scale=scale).axis(
        format="%", tickCount=4, orient="top", grid=True
    )
    range_lines = base_chart.mark_rule(
        color=TEXT_COLOR, opacity=0.2, strokeWidth=3, tooltip=None, aria=False
    ).encode(x=alt.X("min(accuracy):Q", title=None, scale=scale), x2="max(accuracy):Q")
    points = base_chart.mark_circle(
        size=130, opacity=0.9, yOffset=alt.expr("datum.y_offset")
    ).encode(
        x=x,
        color=alt.Color("color:N", scale=None),
        tooltip=["model:N", "class:N", alt.Tooltip("accuracy:Q", format=".1%")],
    )
    chart = alt.layer(range_lines, points).properties(
        height=height, padding={"right": 10, "top": 5, "bottom": 0}
    )
    return chart.configure_axis(labelColor=TEXT_COLOR, labelFontSize=13)
