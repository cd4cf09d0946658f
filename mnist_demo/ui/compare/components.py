"""Progress bars, galleries and tables shared by the tabs of the Compare page."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

import streamlit as st
from markupsafe import Markup

from mnist_demo.analysis.comparison import Comparison, EvaluationResult
from mnist_demo.analysis.predictions import are_predictions_cached
from mnist_demo.models.model import Model
from mnist_demo.models.model_card import ModelCard
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.gallery import select_dataset_image, show_gallery
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.components.text import escape_markdown
from mnist_demo.ui.session_state import open_inside_page

PROGRESS_INTERVAL_SECONDS = 0.3


def track_progress[T](items: Sequence[T], description: str) -> Iterator[T]:
    """Yield `items` while showing a progress bar. An empty sequence shows no bar."""
    progress_bar = st.empty()
    next_update_time = 0.0
    for index, item in enumerate(items):
        # Throttled, because updating the bar can take longer than processing one item.
        if time.monotonic() >= next_update_time:
            text = f"{description}, once for everyone: {index + 1} of {len(items)}"
            progress_bar.progress(index / len(items), text)
            next_update_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
        yield item
    progress_bar.empty()


def check_test_split(comparison: Comparison) -> bool:
    """Return whether the test split has images, and show a message if it is empty."""
    dataset = comparison.dataset
    # Load the split here, so that a corrupt file raises before a progress bar is shown.
    image_count = len(dataset.test.labels)
    if not image_count:
        title = escape_markdown(dataset.title)
        st.info(f"{title} has no test images yet: add some, or choose another.")
    return image_count > 0


def evaluate_models(comparison: Comparison) -> dict[Model, EvaluationResult]:
    """Evaluate every model on the test split, showing progress for those not cached."""
    uncached_models = [
        model
        for model in comparison.models
        if not are_predictions_cached(model, comparison.dataset)
    ]
    for model in track_progress(uncached_models, "Testing each model"):
        comparison.evaluate_model(model)
    return {model: comparison.evaluate_model(model) for model in comparison.models}


def show_test_gallery(
    comparison: Comparison,
    model: Model,
    image_indices: Sequence[int],
    key: str,
    max_columns: int,
    captions: Sequence[str] = (),
) -> None:
    """Show test images. A click opens the Inside page with that image and `model`."""
    images = comparison.dataset.test.images[list(image_indices)]
    clicked_index = show_gallery(
        images, key, captions, ids=image_indices, size=48, max_columns=max_columns
    )
    if clicked_index is not None:
        clicked_image = select_dataset_image(comparison.dataset, "test", clicked_index)
        open_inside_page(clicked_image, model.name)


def render_model_title(model_card: ModelCard) -> Markup:
    """Render a model's title, preceded by a marker in the model's color."""
    title, color = model_card.title, get_model_color(model_card)
    return format_html(
        t'<span class="model-title" style="--color:{color}" title="{title}">{title}</span>'
    )


def render_table(
    css_class: str, column_tooltips: Mapping[str, str], rows: Iterable[Iterable[str]]
) -> Markup:
    """Render a scrollable table. Headers and cells are escaped unless they are `Markup`.

    Args:
        css_class: An additional class for the table's wrapper.
        column_tooltips: Each column's header, mapped to its tooltip or an empty string.
        rows: The cells of each row.
    """
    header_cells = [
        t'<th><abbr title="{tooltip}">{header}</abbr></th>' if tooltip else t"<th>{header}</th>"
        for header, tooltip in column_tooltips.items()
    ]
    body_rows = [t"<tr>{[t'<td>{cell}</td>' for cell in row]}</tr>" for row in rows]
    return format_html(
        t'<div class="metrics-table {css_class}" tabindex="0">'
        t"<table><thead><tr>{header_cells}</tr></thead><tbody>{body_rows}</tbody></table></div>"
    )
