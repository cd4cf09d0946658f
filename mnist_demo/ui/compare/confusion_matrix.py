"""The confusion matrix widget: a grid of buttons with one row for each true class."""

from pathlib import Path

import numpy as np
import streamlit as st

from mnist_demo.analysis.classification_metrics import (
    find_most_confused_classes,
    find_most_frequent_error,
)
from mnist_demo.analysis.comparison import Comparison
from mnist_demo.array_types import LabelArray
from mnist_demo.ui.components.gallery import GridCell, get_clicked_id, show_button_grid
from mnist_demo.ui.components.text import has_long_class_names
from mnist_demo.ui.session_state import state

type MatrixCell = tuple[int, int]  # (true label, predicted label)

MAX_VISIBLE_CLASSES = 14  # with more classes, a cell is too small to read or tap
_GRID_KEY = "confusion_matrix"
_STYLESHEET = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")


def select_matrix_cell(
    comparison: Comparison, matrix: LabelArray, default_cell: MatrixCell | None
) -> MatrixCell | None:
    """Show the matrix and return the selected cell, or `default_cell` if none is selected.

    The selection is stored per dataset, so it persists when the model changes. Clicking the
    selected cell deselects it.
    """
    dataset_name, class_count = comparison.dataset.name, len(comparison.classes)
    visible_labels = find_most_confused_classes(matrix, MAX_VISIBLE_CLASSES)
    selected_cell = state.selected_matrix_cells.get(dataset_name)
    if (clicked_id := get_clicked_id(_GRID_KEY)) is not None:
        clicked_cell = divmod(clicked_id, class_count)
        selected_cell = None if clicked_cell == selected_cell else clicked_cell
        state.selected_matrix_cells[dataset_name] = selected_cell
    if not selected_cell or not set(selected_cell) <= set(visible_labels):
        selected_cell = default_cell

    selected_id = selected_cell[0] * class_count + selected_cell[1] if selected_cell else None
    cells = _build_grid_cells(comparison.classes, matrix, visible_labels)
    style = f"--columns:{len(visible_labels)}"
    show_button_grid("confusion_matrix", _STYLESHEET, style, cells, selected_id, _GRID_KEY)
    caption = "Everything off the diagonal is a mistake: click a cell to see its images."
    if len(visible_labels) < class_count:
        caption = f"The {len(visible_labels)} most confused of {class_count} classes. {caption}"
    st.caption(caption)
    return selected_cell


def _build_grid_cells(
    classes: tuple[str, ...], matrix: LabelArray, visible_labels: list[int]
) -> list[GridCell]:
    """Return the headers and cells in row-major order. An id indexes the flattened `matrix`."""
    max_error_count = max(matrix[find_most_frequent_error(matrix)], 1)
    opacities = 0.85 * (matrix / max_error_count) ** 0.7
    np.fill_diagonal(opacities, 0.2)  # constant, because these counts far exceed the error counts
    header_class = "vertical-header" if has_long_class_names(classes) else ""
    cells = [GridCell(None, "", "")]
    cells += [
        GridCell(None, classes[label], classes[label], header_class) for label in visible_labels
    ]
    for true_label in visible_labels:
        true_class = classes[true_label]
        cells.append(GridCell(None, true_class, true_class, "row-header"))
        for predicted_label in visible_labels:
            count, predicted_class = matrix[true_label, predicted_label], classes[predicted_label]
            cells.append(
                GridCell(
                    id=true_label * len(classes) + predicted_label,
                    text=str(count or ""),
                    description=f"{count:,} labeled {true_class} and read as {predicted_class}",
                    css_class="correct" if true_label == predicted_label else "incorrect",
                    style=f"--opacity:{opacities[true_label, predicted_label]:.0%}",
                )
            )
    return cells
