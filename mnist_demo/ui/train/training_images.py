"""A sample of the images and labels that the network is fed, if they differ from the dataset's."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import streamlit as st
from markupsafe import Markup

from mnist_demo.models.sample_batch import SAMPLE_BATCH_FILE, read_sample_batch
from mnist_demo.ui.components.gallery import encode_data_url
from mnist_demo.ui.components.markup import format_html, show_html

COLUMN_COUNT = 14


def show_training_images(directory: Path, classes: tuple[str, ...]) -> None:
    """Show the sample that is stored in a run's or a model's `directory`, if there is one."""
    try:
        modification_time = (directory / SAMPLE_BATCH_FILE).stat().st_mtime_ns
    except FileNotFoundError:
        return
    markup, caption = _render_sample_batch(directory, modification_time, classes)
    if markup:
        with st.container(key="training_images", gap="xxsmall"):
            show_html(markup)
            st.caption(caption)


@lru_cache(maxsize=16)  # a live dashboard displays it several times a second
def _render_sample_batch(
    directory: Path, modification_time: int, classes: tuple[str, ...]
) -> tuple[Markup, str]:
    """Return a table of images and its caption. `modification_time` is a cache key only."""
    if (sample_batch := read_sample_batch(directory)) is None:
        return Markup(), ""
    original_images, images, labels, true_labels = (array[:COLUMN_COUNT] for array in sample_batch)
    is_augmented = not np.array_equal(original_images, images)
    is_mislabeled = labels != true_labels
    if not (is_augmented or is_mislabeled.any() or (labels < 0).any()):
        return Markup(), ""
    rows = {"Dataset": original_images, "Fed": images} if is_augmented else {"Fed": images}
    cells = []
    for title, row_images in rows.items():
        cells.append(t"<span>{title}</span>")
        cells += [t'<img src="{encode_data_url(image)}" alt="">' for image in row_images]
    cells.append(t"<span>Label</span>")
    for label, is_wrong in zip(labels, is_mislabeled, strict=True):
        text = classes[label] if label in range(len(classes)) else "none"
        cells.append(t"<mark>✗ {text}</mark>" if is_wrong else t"<b>{text}</b>")
    caption = "What the network is fed, from its first batch."
    if is_augmented:
        caption += " An image is distorted anew each time."
    if is_mislabeled.any():
        caption += " ✗ marks a wrong label."
    style = f"--columns:{len(images)}"
    return format_html(t'<div class="training-images" style="{style}">{cells}</div>'), caption
