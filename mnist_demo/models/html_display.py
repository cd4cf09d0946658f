"""The HTML that Jupyter displays for a model or a prediction. All names are escaped."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup
from PIL import Image

from mnist_demo.array_types import ImageArray

if TYPE_CHECKING:
    from mnist_demo.models.model import Model, Prediction


def format_model_html(model: Model) -> str:
    """Return the model's accuracy, its note and a table of its layers."""
    model_card = model.model_card
    summary = Markup("<p><b>{}</b>: {:.2%} on the test set of {}, {:,} parameters. {}</p>").format(
        model_card.name,
        model_card.test_accuracy,
        model_card.datasets[0].name,
        model_card.parameter_count,
        model_card.note,
    )
    rows = (
        (layer.name, " × ".join(map(str, layer.shape)), f"{layer.parameter_count:,}")
        for layer in model_card.layers
    )
    return summary + format_html_table(("layer", "output shape", "parameters"), rows)


def format_prediction_html(prediction: Prediction) -> str:
    """Return the preprocessed image beside its label and probability."""
    return Markup(
        '<div style="display:flex;gap:1em;align-items:center">{}'
        '<div><b style="font-size:2.5em;line-height:1.1">{}</b><br>{:.1%}{}</div></div>'
    ).format(
        format_image_html(prediction.image, 84),
        prediction.label,
        prediction.probability,
        ", but unsure" if prediction.unsure else "",
    )


def format_html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    def format_row(cell_template: str, cells: Sequence[str]) -> Markup:
        return Markup("<tr>{}</tr>").format(Markup().join(map(Markup(cell_template).format, cells)))

    return Markup("<table><thead>{}</thead><tbody>{}</tbody></table>").format(
        format_row("<th>{}</th>", header),
        Markup().join(format_row("<td>{}</td>", row) for row in rows),
    )


def format_image_html(image: ImageArray, width: int) -> Markup:
    return Markup(
        '<img src="{}" width="{}" alt="input image" style="image-rendering:pixelated;margin:0">'
    ).format(encode_png_url(image), width)


def encode_png_url(image: ImageArray) -> str:
    """Return `image` as a PNG data URL."""
    buffer = io.BytesIO()
    Image.fromarray(np.asarray(image, np.uint8)).save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
