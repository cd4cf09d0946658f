"""The "Side by side" tab: every model's prediction for one image."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from mnist_demo.analysis.comparison import Comparison, ModelPrediction, find_high_variance_images
from mnist_demo.ui.compare.components import evaluate_models
from mnist_demo.ui.compare.prediction_panel import (
    DRAWING_CAPTION,
    ModelInput,
    get_test_input,
    render_model_predictions,
    show_inside_button,
)
from mnist_demo.ui.components.canvas import (
    get_drawing,
    render_canvas_placeholder,
    show_canvas,
    show_canvas_toolbar,
)
from mnist_demo.ui.components.gallery import get_clicked_id, show_gallery
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.components.selectors import rerun_if_deleted
from mnist_demo.ui.live.view import LiveInput, Patches, check_models_registered, start_live_view
from mnist_demo.ui.session_state import SelectedImage, state

MAX_EXAMPLE_IMAGES = 20
_GALLERY_KEY = "example_images"


def show_predictions_tab(comparison: Comparison) -> None:
    """Show the canvas, the predictions and the test images on which the models differ most."""
    labels = comparison.dataset.test.labels
    example_indices = []
    if len(labels):
        results = list(evaluate_models(comparison).values())
        example_indices = find_high_variance_images(results, labels, MAX_EXAMPLE_IMAGES)
    _show_input_and_predictions(comparison, example_indices)


def render_comparison(
    live_input: LiveInput, comparison: Comparison, test_input: ModelInput | None
) -> Patches:
    """Render every model's prediction for the drawing, or for `test_input` if there is none."""
    is_pen_down = live_input.is_pen_down
    if not is_pen_down:
        check_models_registered(comparison.model_cards)
    if test_input and not live_input.strokes:
        image, caption, true_label = test_input
    else:
        image, caption = live_input.preprocess(comparison.dataset.framing), DRAWING_CAPTION
        true_label = ""
    if image is None and is_pen_down:
        return {}
    predictions = comparison.predict_image(image)
    # Models disagree on most unfinished drawings, so the sentence waits for the pen to lift.
    sentence = "Reading…" if is_pen_down else _render_agreement(predictions)
    return {
        "placeholder": render_canvas_placeholder(image if true_label else None),
        "agreement": t'<p class="comparison-summary" aria-live="polite">'
        t"{sentence} <span>{caption}</span></p>",
        "model_predictions": render_model_predictions(predictions, true_label, is_pen_down),
    }


@st.fragment
def _show_input_and_predictions(comparison: Comparison, example_indices: list[int]) -> None:
    """Show the tab's content. Only this fragment reruns after Clear or a click on an image."""
    rerun_if_deleted(comparison.model_cards, comparison.dataset)
    example_index = _update_selected_example(example_indices)
    test_input = get_test_input(comparison.dataset, example_index)
    view = start_live_view("comparison", render_comparison, comparison, test_input)
    with st.container(key="compare_layout"):
        with st.container(key="compare_input"):
            with st.container(key="canvas_with_placeholder"):
                show_canvas("compare_canvas", rerun_on_stroke=False)
                view.show_html("placeholder")
            show_canvas_toolbar(comparison.dataset.framing)
        with st.container(key="compare_summary", horizontal=True, vertical_alignment="center"):
            view.show_html("agreement")
            test_image = None
            if test_input and test_input.image is not None:
                test_image = SelectedImage(test_input.image, test_input.caption)
            show_inside_button(comparison, test_image, prefer_drawing=True)
        view.show_html("model_predictions")
    if example_indices:
        show_gallery(
            comparison.dataset.test.images[example_indices],
            _GALLERY_KEY,
            ids=example_indices,
            selected_id=example_index,
            size=40,
            max_columns=MAX_EXAMPLE_IMAGES,
        )
        has_multiple_models = len(comparison.models) > 1
        criterion = (
            "the models differ on most" if has_multiple_models else "this model finds hardest"
        )
        st.caption(f"Click one of the test images that {criterion}: a model can be sure and wrong.")


def _update_selected_example(example_indices: list[int]) -> int | None:
    """Apply a click in the gallery and return the selected test image's index.

    The gallery is rendered last, so its click is read here, before the predictions are computed.
    """
    clicked_index = get_clicked_id(_GALLERY_KEY)
    if clicked_index in example_indices:
        state.selected_example_index = clicked_index
        get_drawing().clear()  # Undo restores the drawing
    if state.selected_example_index in example_indices:
        return state.selected_example_index
    return next(iter(example_indices), None)


def _render_agreement(predictions: Sequence[ModelPrediction]) -> Markup:
    """Render one sentence that counts the models predicting each label."""
    if not predictions[0].label:
        return Markup("Draw on the canvas, and every model answers.")
    label_counts = Counter(prediction.label for prediction in predictions).most_common()
    if len(label_counts) == 1:
        prefix = {1: "It says", 2: "Both say"}.get(len(predictions), "They all say")
        return format_html(t"{prefix} <b>{predictions[0].label}</b>.")
    count_phrases = ("one says", "two say", "three say", "four say", "five say")
    clauses = Markup(", ").join(
        format_html(t"{count_phrases[count - 1]} <b>{label}</b>") for label, count in label_counts
    )
    return format_html(t"<em>They disagree:</em> {clauses}.")
