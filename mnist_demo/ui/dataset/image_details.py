"""The details of one dataset image: its pixel values, one-hot label and predicted probabilities."""

import streamlit as st
from markupsafe import Markup

from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.model import Model
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.gallery import encode_data_url, select_dataset_image
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.probability_bars import render_probability_bars
from mnist_demo.ui.components.text import escape_markdown
from mnist_demo.ui.session_state import open_inside_page

_ONE_HOT_TOOLTIP = (
    "The answer that training aims for: a 1 for the right class and a 0 for every other."
)


def show_pixel_values(image: ImageArray) -> None:
    """Show `image` enlarged, with each pixel's value printed on the pixel."""
    # The tag selects the text color for bright, dim and background pixels.
    values = image.ravel().tolist()
    tags = ["b" if value > 127 else "span" if value else "i" for value in values]
    # The values are integers, so the 784 cells need no escaping.
    cells = Markup(
        "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, values, strict=True))
    )
    show_html(
        t'<div class="pixel-values" role="img" aria-label="The 784 pixel values">'
        t'<img src="{encode_data_url(image)}" alt=""><div>{cells}</div></div>'
    )
    st.caption("To a model an image is only 784 numbers, from 0 (blank) to 255 (ink).")


def show_image_details(
    dataset: Dataset, split_name: str, index: int, model: Model | None, include_one_hot: bool = True
) -> None:
    """Show the label of the image at `index`, the prediction of `model`, and a link to Inside."""
    images, labels = dataset.get_split(split_name)
    true_class = dataset.classes[labels[index]]
    show_html(
        t'<p class="image-label">{split_name.title()} image {index}, '
        t"labeled <b>{true_class}</b></p>"
    )
    if include_one_hot:
        _show_one_hot_vector(dataset.classes, true_class)
    if model:
        _show_prediction(model, images[index], true_class)
    else:
        st.info("No model knows these classes yet: make one on the Train page.")
    st.button(
        "Look inside",
        icon=":material/network_node:",
        on_click=open_inside_page,
        args=(select_dataset_image(dataset, split_name, index), model.name if model else None),
        width="stretch",
    )


def _show_one_hot_vector(classes: tuple[str, ...], true_class: str) -> None:
    cells = [
        t'<span class="hot" title="{class_name}">1</span>'
        if class_name == true_class
        else t'<span title="{class_name}">0</span>'
        for class_name in classes
    ]
    show_html(
        t'<abbr class="tooltip-term" title="{_ONE_HOT_TOOLTIP}">One-hot vector</abbr>'
        t'<div class="one-hot">{cells}</div>'
    )


def _show_prediction(model: Model, image: ImageArray, true_class: str) -> None:
    probabilities = model.probabilities(image[None])[0]
    predicted_class = model.classes[probabilities.argmax()]
    icon = ":green[✓]" if predicted_class == true_class else ":orange[✗]"
    title = escape_markdown(model.model_card.title)
    st.markdown(f"{title} says **{escape_markdown(predicted_class)}** {icon}")
    color = get_model_color(model.model_card)
    show_html(render_probability_bars(model.classes, probabilities, color))
