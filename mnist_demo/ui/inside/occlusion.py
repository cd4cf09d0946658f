"""The "What mattered" tab: occlusion sensitivity of one class to each region of the image."""

import numpy as np
import streamlit as st

from mnist_demo.analysis.interpretability import (
    OCCLUSION_MASKS,
    OCCLUSION_PATCH_SIZE,
    compute_occlusion,
    normalize_max_abs,
)
from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.models.metrics import softmax
from mnist_demo.ui.components.colors import apply_diverging_colormap
from mnist_demo.ui.components.gallery import render_figure
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import escape_markdown, format_probability
from mnist_demo.ui.inside.context import InputSource, get_static_context
from mnist_demo.ui.inside.heatmaps import render_color_legend

MAX_CLASS_PILLS = 12  # more classes are listed in a selectbox
_PATCH_COLOR_RGB = (204, 60, 120)
_PREDICTED_CLASS_OPTION = -1


def show_occlusion_tab(source: InputSource) -> None:
    """Show the image, its importance map, and the patch that lowers the log-odds most."""
    if not (context := get_static_context(source)):
        return
    classes, image = context.model.classes, context.image
    label = _select_class(classes, predicted_label=int(context.logits.argmax()))
    with st.spinner("Covering each part in turn"):
        occlusion = compute_occlusion(context.model, image)
    patch_index = int(occlusion.compute_log_odds_drops(label).argmax())
    original_probability = format_probability(softmax(occlusion.logits)[label])
    occluded_probability = format_probability(
        softmax(occlusion.occluded_logits[patch_index])[label]
    )
    patch_mask = OCCLUSION_MASKS[patch_index][..., None]
    occluded_image = np.where(patch_mask, _PATCH_COLOR_RGB, image[..., None]).astype(np.uint8)
    importance_image = _overlay_importance(image, occlusion.compute_importance(label))
    figures = [
        render_figure(image, f"The whole image: {original_probability} for {classes[label]}"),
        render_figure(importance_image, f"What mattered for {classes[label]}"),
        render_figure(
            occluded_image, f"With the most telling patch blanked: {occluded_probability}"
        ),
    ]
    legend = render_color_legend("Ink that speaks for it", "Ink that speaks against it")
    show_html(t'{legend}<div class="three-figures">{figures}</div>')
    st.caption(
        f"A {OCCLUSION_PATCH_SIZE}×{OCCLUSION_PATCH_SIZE} patch blanks each place in turn: where "
        "the model's belief falls, that ink mattered. "
        "Pick a losing class to see what ruled it out.",
        help="This is called occlusion. Belief is measured in log-odds, which still move when a "
        "probability is close to 100%.",
    )


def _select_class(classes: tuple[str, ...], predicted_label: int) -> int:
    """Show a class selector and return the selected label, by default `predicted_label`."""
    if len(classes) <= MAX_CLASS_PILLS:
        option_titles = {_PREDICTED_CLASS_OPTION: "Its answer"}
        option_titles.update(enumerate(map(escape_markdown, classes)))
        option = st.pills(
            "For which class?",
            list(option_titles),
            default=_PREDICTED_CLASS_OPTION,
            required=True,
            format_func=option_titles.__getitem__,
        )
        return predicted_label if option == _PREDICTED_CLASS_OPTION else option
    class_name = st.selectbox(
        "For which class?", classes, index=None, placeholder="Its answer", width=300
    )
    return predicted_label if class_name is None else classes.index(class_name)


def _overlay_importance(image: ImageArray, importance: FloatArray) -> ImageArray:
    """Return an RGB heatmap of `importance`, blended with `image` at 25% intensity."""
    weighted_importance = normalize_max_abs(importance * (0.25 + image / 340).astype(np.float32))
    background = image * 0.25 * (1 - np.abs(weighted_importance))
    heatmap = apply_diverging_colormap(weighted_importance)
    return np.minimum(heatmap + background[..., None], 255).astype(np.uint8)
