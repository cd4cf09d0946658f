"""Self-contained Altair charts of a model's errors, for notebooks and for download as PNG."""

import math

import altair as alt
import numpy as np

from mnist_demo.analysis.classification_metrics import find_most_confused_classes
from mnist_demo.array_types import ImageArray, LabelArray
from mnist_demo.errors import UserError
from mnist_demo.models.html_display import encode_png_url

type Chart = alt.LayerChart | alt.FacetChart  # the return type of `alt.layer`

MAX_MATRIX_CLASSES = 30
MAX_GRID_IMAGES = 500
CORRECT_COLOR = "#cceadf"
INCORRECT_COLORS = ("#ffffff", "#ee8348")  # for 0 and for the largest error count

_IMAGE_ZOOM = 3
_IMAGE_WIDTH = 56
_CAPTION_HEIGHT = 24


def plot_confusion_matrix(matrix: LabelArray, classes: tuple[str, ...], title: str) -> Chart:
    """Return a heatmap of `matrix`, whose rows are the true classes."""
    labels = find_most_confused_classes(matrix, MAX_MATRIX_CLASSES)
    names = [classes[label] for label in labels]
    subtitle = f"{matrix.trace() / matrix.sum():.2%} of {matrix.sum():,} images correct"
    if len(labels) < len(classes):
        subtitle += f"; the {len(labels)} most confused of {len(classes)} classes"
    cells = [
        {"label": classes[row], "predicted": classes[column], "count": int(matrix[row, column])}
        for row in labels
        for column in labels
    ]
    max_error_count = max(int((matrix - np.diag(matrix.diagonal())).max()), 1)
    label_angle = -45 if max(map(len, names)) > 3 else 0
    base_chart = alt.Chart(alt.Data(values=cells)).encode(
        x=alt.X("predicted:N", sort=names, title="Predicted class").axis(labelAngle=label_angle),
        y=alt.Y("label:N", sort=names, title="True class"),
        tooltip=["label:N", "predicted:N", "count:Q"],
    )
    # The diagonal has a constant color, because its counts far exceed the error counts.
    error_scale = alt.Scale(
        type="sqrt", domain=[0, max_error_count], range=INCORRECT_COLORS, interpolate="rgb"
    )
    squares = base_chart.mark_rect(stroke="#eeeeee").encode(
        color=alt.when("datum.label == datum.predicted")
        .then(alt.value(CORRECT_COLOR))
        .otherwise(alt.Color("count:Q", scale=error_scale, legend=None))
    )
    counts = base_chart.mark_text(color="black").encode(text="count:Q")
    size = max(38 * len(labels), 200)
    return alt.layer(squares, counts.transform_filter("datum.count > 0")).properties(
        title=alt.Title(title, subtitle=subtitle), width=size, height=size
    )


def plot_mistakes(
    images: ImageArray,
    true_labels: LabelArray,
    predicted_labels: LabelArray,
    classes: tuple[str, ...],
    title: str,
    max_count: int,
) -> Chart:
    """Return a grid of the first `max_count` misclassified `images`, each with both labels."""
    if not 1 <= max_count <= MAX_GRID_IMAGES:
        raise UserError(f"max_count must be between 1 and {MAX_GRID_IMAGES}; got {max_count!r}.")
    captions = [
        f"{classes[true_label]} → {classes[predicted_label]}"
        for true_label, predicted_label in zip(
            true_labels[:max_count], predicted_labels[:max_count], strict=True
        )
    ]
    cell_width = min(max([_IMAGE_WIDTH + 8, *(6 * len(caption) for caption in captions)]), 160)
    cell_height = _IMAGE_WIDTH + _CAPTION_HEIGHT
    column_count = 640 // cell_width
    cells = [
        {
            "x": (index % column_count + 0.5) * cell_width,
            "y": index // column_count * cell_height,
            # Enlarged here, because a renderer would blur the pixels.
            "url": encode_png_url(images[index].repeat(_IMAGE_ZOOM, 0).repeat(_IMAGE_ZOOM, 1)),
            "caption": caption,
        }
        for index, caption in enumerate(captions)
    ]
    subtitle = f"{len(cells):,} of {len(images):,} mistakes: true class → predicted class"
    base_chart = alt.Chart(alt.Data(values=cells)).encode(
        x=alt.X("x:Q", scale=None, axis=None), y=alt.Y("y:Q", scale=None, axis=None)
    )
    thumbnails = base_chart.mark_image(width=_IMAGE_WIDTH, height=_IMAGE_WIDTH, baseline="top")
    texts = base_chart.mark_text(dy=_IMAGE_WIDTH + 10, limit=cell_width - 4, fontSize=12)
    chart = alt.layer(thumbnails.encode(url="url:N"), texts.encode(text="caption:N")).properties(
        title=alt.Title(title, subtitle=subtitle if cells else "No mistakes"),
        width=column_count * cell_width,
        height=max(math.ceil(len(cells) / column_count) * cell_height, 1),
    )
    return chart.configure_view(stroke=None)


def render_png(chart: Chart) -> bytes:
    """Render `chart` at twice its size, which stays sharp in print."""
    import vl_convert

    return vl_convert.vegalite_to_png(chart.to_dict(), scale=2, allowed_base_urls=[])
