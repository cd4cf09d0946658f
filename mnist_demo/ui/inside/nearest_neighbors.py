"""The "Look-alikes" tab: the training images nearest to the input in the model's feature space."""

from collections import Counter

import streamlit as st

from mnist_demo.analysis.nearest_neighbors import find_nearest_neighbors
from mnist_demo.ui.components.gallery import select_dataset_image, show_gallery
from mnist_demo.ui.components.text import escape_markdown, format_probability, has_long_class_names
from mnist_demo.ui.inside.context import InputSource, get_static_context
from mnist_demo.ui.session_state import state

COLUMN_COUNT, ROW_COUNT = 9, 3


def show_nearest_neighbors_tab(source: InputSource) -> None:
    """Show the nearest training images. A click selects one as the inspected image."""
    if not (context := get_static_context(source)):
        return
    dataset = source.dataset
    if not dataset or not dataset.split_sizes["train"]:
        st.info("The dataset that this model learned from is no longer here.")
        return
    with st.spinner("Reading the training images", show_time=True):
        indices, similarities = find_nearest_neighbors(
            context.model, dataset, context.image, COLUMN_COUNT * ROW_COUNT
        )
    images, labels = dataset.train.take(indices)
    class_names = [dataset.classes[label] for label in labels]
    most_common_class, most_common_count = Counter(class_names).most_common(1)[0]
    verb = "is" if most_common_count == 1 else "are"
    st.markdown(
        f"Of the {len(indices)} nearest training images in {escape_markdown(dataset.title)}, "
        f"**{most_common_count} {verb} labeled {escape_markdown(most_common_class)}**."
    )
    separator = "\n" if has_long_class_names(class_names) else " · "
    captions = [
        f"{class_name}{separator}{format_probability(similarity)}"
        for class_name, similarity in zip(class_names, similarities, strict=True)
    ]
    clicked_index = show_gallery(
        images,
        "nearest_neighbors",
        captions,
        ids=indices.tolist(),
        size=70,
        max_columns=COLUMN_COUNT,
    )
    st.caption(
        "Each has its label, and how alike the model finds it. Click one to study it.",
        help="The figure is the cosine similarity of the last hidden layer's outputs, or of the "
        "scores if there is no hidden layer. A large model ranks only a random sample and the "
        "images with the most similar pixels, so it can miss some.",
    )
    if clicked_index is not None:
        state.selected_image = select_dataset_image(dataset, "train", clicked_index)
        st.rerun()
