"""The "Stress test" tab: sliders that distort one image, each above its accuracy curves."""

from collections.abc import Mapping

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from mnist_demo.analysis.comparison import Comparison, find_high_confidence_images
from mnist_demo.analysis.robustness import (
    DISTORTIONS,
    ROBUSTNESS_SAMPLE_SIZE,
    compute_robustness_curve,
    distort_images,
    find_max_disagreement_image,
    is_robustness_curve_cached,
)
from mnist_demo.ui.compare.components import check_test_split, evaluate_models, track_progress
from mnist_demo.ui.compare.prediction_panel import (
    DRAWING_CAPTION,
    ModelInput,
    get_test_input,
    render_model_predictions,
)
from mnist_demo.ui.compare.robustness_plot import render_robustness_plot
from mnist_demo.ui.components.canvas import (
    get_drawing,
    preprocess_drawing,
    render_canvas_placeholder,
    show_canvas,
    show_canvas_toolbar,
)
from mnist_demo.ui.components.gallery import render_figure
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.selectors import rerun_if_deleted
from mnist_demo.ui.components.text import show_notification
from mnist_demo.ui.live.view import LiveInput, Patches, check_models_registered, start_live_view
from mnist_demo.ui.session_state import SelectedImage, open_inside_page, state

INITIAL_LEVELS = {"Shift": 4.0}  # nonzero, so that the models disagree when the tab opens
MAX_CANDIDATE_IMAGES = 12


def show_robustness_tab(comparison: Comparison) -> None:
    """Show each model's prediction for a distorted image, and its accuracy at every level."""
    placeholder_index = None
    if len(comparison.dataset.test.labels):
        results = list(evaluate_models(comparison).values())
        candidate_indices = find_high_confidence_images(results, MAX_CANDIDATE_IMAGES)
        placeholder_index = find_max_disagreement_image(
            comparison, candidate_indices, INITIAL_LEVELS
        )
    for name in DISTORTIONS:
        state.get_distortion_field(name, INITIAL_LEVELS.get(name, 0.0)).initialize()
    _show_distorted_predictions(comparison, placeholder_index)


def render_distorted_predictions(
    live_input: LiveInput,
    comparison: Comparison,
    test_input: ModelInput | None,
    levels: Mapping[str, float],
) -> Patches:
    """Render the distorted drawing, or `test_input` if there is none, with its predictions."""
    if not live_input.is_pen_down:
        check_models_registered(comparison.model_cards)
    if test_input and not live_input.strokes:
        image, _, true_label = test_input
    else:
        image, true_label = live_input.preprocess(comparison.dataset.framing), ""
    if image is None and live_input.is_pen_down:
        return {}
    distorted_image = None if image is None else distort_images(image[None], levels)[0]
    predictions = comparison.predict_image(distorted_image)
    return {
        "placeholder": render_canvas_placeholder(image if true_label else None),
        "distorted_image": t""
        if distorted_image is None
        else render_figure(distorted_image, "What the models see"),
        "predictions": render_model_predictions(predictions, true_label, live_input.is_pen_down),
    }


@st.fragment
def _show_distorted_predictions(comparison: Comparison, placeholder_index: int | None) -> None:
    """Show the tab's content. Only this fragment reruns after a slider change."""
    rerun_if_deleted(comparison.model_cards, comparison.dataset)
    levels = {name: state.get_distortion_field(name).get() for name in DISTORTIONS}
    test_input = get_test_input(comparison.dataset, placeholder_index)
    view = start_live_view(
        "robustness", render_distorted_predictions, comparison, test_input, levels
    )
    with st.container(key="robustness_layout"):
        with st.container(key="robustness_input"):
            with st.container(key="canvas_with_placeholder"):
                show_canvas("robustness_canvas", rerun_on_stroke=False)
                view.show_html("placeholder")
            show_canvas_toolbar(None)
        with st.container(key="distorted_image", horizontal_alignment="center"):
            view.show_html("distorted_image")
            st.button(
                "Look inside",
                on_click=_inspect_distorted_image,
                args=(comparison, test_input, levels),
                type="tertiary",
                icon=":material/network_node:",
            )
        view.show_html("predictions")

    slider_containers = _show_sliders()
    if check_test_split(comparison):
        _show_robustness_curves(comparison, slider_containers, levels)
        sample_size = min(ROBUSTNESS_SAMPLE_SIZE, comparison.dataset.split_sizes["test"])
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(
                f"Accuracy on {sample_size} test images, one distortion at a time: "
                "look at Shift, where convolution tends to hold up longest.",
                help="A convolution slides the same small filter over the whole image, so it "
                "finds a stroke wherever it is. A dense layer has its own weight for each place.",
                width="stretch",
            )
            st.button(
                "Reset the sliders",
                on_click=_reset_sliders,
                type="tertiary",
                icon=":material/restart_alt:",
            )


def _inspect_distorted_image(
    comparison: Comparison, test_input: ModelInput | None, levels: Mapping[str, float]
) -> None:
    """Open Inside with what the models see at the time of the click."""
    if test_input and not get_drawing().strokes:
        image, caption, _ = test_input
    else:
        image, caption = preprocess_drawing(comparison.dataset.framing), DRAWING_CAPTION
    if image is None:
        show_notification("Draw something first.")
        return
    model_names = [model.name for model in comparison.models]
    open_inside_page(
        SelectedImage(distort_images(image[None], levels)[0], f"{caption}, distorted"),
        None if state.model_name in model_names else model_names[0],
    )


def _show_sliders() -> dict[str, DeltaGenerator]:
    """Show a slider for each distortion, and return their containers by distortion name."""
    containers = {}
    with st.container(key="robustness_sliders"):
        for name, distortion in DISTORTIONS.items():
            containers[name] = st.container(gap=None)
            containers[name].slider(
                name,
                min_value=float(distortion.levels[0]),
                max_value=float(distortion.levels[-1]),
                step=float(distortion.step),
                key=state.get_distortion_field(name).key,
                format="%g" + distortion.unit.replace("%", "%%"),
                persist_state="session",
            )
    return containers


def _reset_sliders() -> None:
    for name in DISTORTIONS:
        state.get_distortion_field(name).set(0.0)


def _show_robustness_curves(
    comparison: Comparison, containers: Mapping[str, DeltaGenerator], levels: Mapping[str, float]
) -> None:
    """Add each distortion's plot to its container as soon as its curves are computed."""
    dataset = comparison.dataset
    for name, container in containers.items():
        uncached_models = [
            model
            for model in comparison.models
            if not is_robustness_curve_cached(model, dataset, name)
        ]
        with container:
            for model in track_progress(uncached_models, "Measuring"):
                compute_robustness_curve(model, dataset, name)
            show_html(render_robustness_plot(comparison, name, levels[name]))
