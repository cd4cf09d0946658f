"""Images on a page: captioned figures, and thumbnail grids with mouse and keyboard selection.

Images are embedded as data URLs, so that a rerun needs no further request and nothing flickers.
"""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import streamlit as st
from markupsafe import Markup
from PIL import Image

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.session_state import Field, SelectedImage

_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
_STYLESHEET = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
_MAX_PIXELATED_SIZE = 2 * IMAGE_SIZE  # larger images are scaled with interpolation


class GridCell(NamedTuple):
    id: int | None  # None disables the cell
    text: str
    description: str  # for the tooltip and for screen readers
    css_class: str = ""
    style: str = ""
    tag: str = ""  # in the cell's top left corner


def encode_data_url(image: ImageArray) -> str:
    """Return a PNG data URL of a grayscale (height, width) or RGB (height, width, 3) image."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def render_figure(image: ImageArray, caption: str = "", size: int = 112) -> Markup:
    """Return the HTML of `image` in a square of `size` pixels, with `caption` below it."""
    css_class = "pixelated" if max(image.shape[:2]) <= _MAX_PIXELATED_SIZE else ""
    return format_html(
        t'<figure class="image-figure {css_class}" style="--size:{size / 16}rem">'
        t'<img src="{encode_data_url(image)}" alt="{caption}">'
        t"<figcaption>{caption}</figcaption></figure>"
    )


def show_images(
    captioned_images: Iterable[tuple[str, ImageArray]], size: int = 112, arrows: bool = False
) -> None:
    """Show (caption, image) pairs in a row that wraps, optionally with arrows between them."""
    figures = [render_figure(image, caption, size) for caption, image in captioned_images]
    arrow = format_html(t'<span class="arrow" style="line-height:{size / 16}rem">→</span>')
    separator = arrow if arrows else Markup()
    show_html(t'<div class="image-row">{separator.join(figures)}</div>')


def select_dataset_image(dataset: Dataset, split_name: str, index: int) -> SelectedImage:
    """Return one image of `dataset` with a caption, for the Inside page."""
    images, labels = dataset.get_split(split_name)
    caption = f"{split_name.title()} image {index}, labeled {dataset.classes[labels[index]]}"
    return SelectedImage(images[index], caption)


def show_gallery(
    images: ImageArray,
    key: str,
    captions: Sequence[str] = (),
    is_correct: Sequence[bool] = (),
    ids: Sequence[int] = (),
    selected_id: int | None = None,
    size: int = 56,
    max_columns: int = 100,
    tags: Sequence[str] = (),
) -> int | None:
    """Show a grid of thumbnails. Return the clicked id on the rerun after a click, else None.

    Args:
        images: The images, of shape (n, 28, 28).
        key: The component's key.
        captions: The text below each thumbnail, if any.
        is_correct: Whether each thumbnail gets a check mark or a cross, if either.
        ids: The id of each thumbnail; by default, its index.
        selected_id: The id of the thumbnail to highlight.
        size: The minimum width of a thumbnail in pixels.
        max_columns: The maximum number of thumbnails per row.
        tags: A short word to highlight each thumbnail with, or "" to leave it plain.
    """
    cells = []
    for index, image_id in enumerate(ids if len(ids) else range(len(images))):
        caption = captions[index] if len(captions) else ""
        css_class = ("correct" if is_correct[index] else "incorrect") if len(is_correct) else ""
        if "\n" in caption:
            css_class += " multiline"
        tag = tags[index] if len(tags) else ""
        description = f"Image {image_id} {caption} {tag}".rstrip()
        style = f"--sprite-index:{index}"
        cells.append(GridCell(int(image_id), caption, description, css_class, style, tag))
    # The images are sent as one vertical sprite sheet, of which each button shows a slice.
    sprite_sheet = encode_data_url(images.reshape(-1, IMAGE_SIZE)) if len(images) else ""
    style = (
        f"--size:{size / 16}rem; --columns:{max_columns}; --sprite-count:{len(images)}; "
        f'--sprite-sheet:url("{sprite_sheet}")'
    )
    return show_button_grid("gallery", _STYLESHEET, style, cells, selected_id, key)


def show_button_grid(
    name: str,
    stylesheet: str,
    style: str,
    cells: Sequence[GridCell],
    selected_id: int | None,
    key: str,
) -> int | None:
    """Show a grid of buttons. Return the clicked id on the rerun after a click, else None.

    Args:
        name: The component's name. Each name must always have the same `stylesheet`.
        stylesheet: The CSS of the component's shadow root.
        style: The grid's inline style, with the CSS variables that `stylesheet` reads.
        cells: One cell per button.
        selected_id: The id of the cell to highlight.
        key: The component's key.
    """
    data = {
        "cells": [cell._asdict() for cell in cells],
        "selectedId": None if selected_id is None else int(selected_id),
        "style": style,
    }
    grid = st.components.v2.component(
        name, html='<div class="grid"></div>', js=_SCRIPT, css=stylesheet
    )
    clicked_id = grid(data=data, key=key, on_clicked_change=lambda: None).clicked
    return clicked_id if clicked_id in [cell.id for cell in cells] else None


def get_clicked_id(key: str) -> int | None:
    """Return the id clicked in the grid `key`, for code that runs before the grid is shown."""
    component_state = Field[dict[str, int] | None](None, key).get()
    return component_state.get("clicked") if component_state else None
