"""The "Learn" tab: one step of gradient descent on the user's private copy of a small network."""

import math
from string.templatelib import Template

import numpy as np
import streamlit as st

from mnist_demo.analysis.gradient_descent import (
    MAX_LAYER_COUNT,
    MAX_WEIGHT_COUNT,
    BackwardPass,
    apply_gradients,
    compute_gradients,
    is_small_dense_network,
    reinitialize_network,
)
from mnist_demo.analysis.interpretability import find_top_classes, normalize_max_abs
from mnist_demo.analysis.network_loading import load_network
from mnist_demo.array_types import IMAGE_SIZE, FloatArray
from mnist_demo.models.model import Model
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.probability_bars import MAX_BARS, render_probability_bars
from mnist_demo.ui.components.text import format_count
from mnist_demo.ui.inside.context import InputSource, InspectionContext, get_static_context
from mnist_demo.ui.inside.controls import format_layer_title, suggest_models
from mnist_demo.ui.inside.diagram import (
    HEIGHT,
    MAX_SINGLE_COLUMN_UNITS,
    Column,
    Output,
    get_neuron_layout,
    render_diagram,
)
from mnist_demo.ui.inside.heatmaps import (
    format_signed,
    render_color_legend,
    to_feature_maps,
)
from mnist_demo.ui.inside.learning_effects import (
    LEARNING_RATES,
    load_other_images,
    show_class_accuracies,
    show_loss_chart,
)
from mnist_demo.ui.session_state import SessionState, state
from mnist_demo.ui.session_state.inside import PrivateCopy

MAX_LOSS = 1e6  # past this, further steps would overflow float32


def show_learning_tab(source: InputSource) -> None:
    """Show the controls, the backward pass, and what a step does to the loss and the accuracy."""
    model = source.model
    if not is_small_dense_network(load_network(model)):
        suggest_models(
            "A single step is shown for a small network of dense layers, with up to "
            f"{MAX_WEIGHT_COUNT:,} weights and {MAX_LAYER_COUNT} layers.",
            "tiny-mlp",
            "softmax",
        )
        return
    if not (context := get_static_context(source)):
        del state.pending_step_count
        return
    with st.container(key="inside_controls_row", horizontal=True, vertical_alignment="bottom"):
        is_trained = st.toggle(
            "Trained", key=SessionState.is_copy_trained.key, persist_state="session"
        )
        label = _select_label(context)
        learning_rate = st.select_slider(
            "Learning rate",
            LEARNING_RATES,
            SessionState.step_learning_rate.default,
            key=SessionState.step_learning_rate.key,
            persist_state="session",
        )
        st.button("Step", type="primary", on_click=_request_step)
        st.button("Reset", on_click=_discard_copy)

    private_copy = state.private_copy
    if not private_copy or private_copy[:2] != (model.model_card.id, is_trained):
        private_copy = _create_copy(model, is_trained)
    backward_pass = compute_gradients(private_copy.network, context.image, label)
    for _ in range(state.pending_step_count):
        network = apply_gradients(private_copy.network, backward_pass.gradients, learning_rate)
        step_count = private_copy.step_count + 1
        private_copy = private_copy._replace(network=network, step_count=step_count)
        backward_pass = compute_gradients(network, context.image, label)
    state.private_copy = private_copy
    del state.pending_step_count
    if not backward_pass.loss < MAX_LOSS:
        st.warning("The weights have diverged: the learning rate was too high. Press Reset.")
        return

    other_images = load_other_images(source)
    with st.container(key="learning_layout"):
        show_html(_render_backward_pass(context, private_copy, backward_pass, label))
        with st.container(key="learning_effects"):
            show_loss_chart(
                private_copy, backward_pass, context.image, label, learning_rate, other_images
            )
            if other_images:
                show_class_accuracies(private_copy, model.classes, other_images)
    st.caption(
        "The error flows from right to left, and Step moves every weight against it. Too long a "
        "step fits this image at the cost of all others.",
        help="The loss is −log p, where p is the probability of the true class. Only your own "
        "copy changes: the stored model and everyone else's copy do not.",
    )


def _request_step() -> None:
    # The step waits for the script, which knows the image, the label and the rate of this rerun.
    state.pending_step_count += 1


def _discard_copy() -> None:
    del state.private_copy


def _select_label(context: InspectionContext) -> int:
    """Ask for the image's class. A new image starts from the stored model's prediction."""
    classes = context.model.classes
    class_name = st.selectbox(
        "This image is a",
        classes,
        index=int(context.logits.argmax()),
        key=f"true_class_{hash((classes, context.image.tobytes()))}",
        filter_mode=None,
        width=130,
    )
    return classes.index(class_name)


def _create_copy(model: Model, is_trained: bool) -> PrivateCopy:
    network = load_network(model) if is_trained else reinitialize_network(load_network(model))
    return PrivateCopy(model.model_card.id, is_trained, network, network)


def _render_backward_pass(
    context: InspectionContext, private_copy: PrivateCopy, backward_pass: BackwardPass, label: int
) -> Template:
    """Render the network with each unit's error, and each weight's change in the next step."""
    model, probabilities = context.model, backward_pass.probabilities
    labels = find_top_classes(probabilities, MAX_BARS)  # those that have a bar
    columns: list[Column] = []
    for index, layer in enumerate(model.model_card.layers):
        is_output = layer is model.model_card.layers[-1]
        units = labels if is_output else slice(None)
        # A step subtracts the gradient, so a negative gradient raises the weight.
        kernel_gradient, errors = backward_pass.gradients[layer.name]
        changes: FloatArray | None = -kernel_gradient[:, units]
        if index == 0 and changes is not None:
            weight_column = _create_weight_column(changes)
            columns += [weight_column] if weight_column else []
            sums = changes.sum(axis=0)
            changes = None if weight_column else sums[None]
            if weight_column and is_output:
                changes = np.diag(sums)
        if not is_output:
            tooltip = "Blue neurons should respond more to this image, and orange ones less."
            maps = to_feature_maps(normalize_max_abs(-errors))
            layout = get_neuron_layout(len(maps))
            title = format_layer_title(layer)
            columns.append(Column(title, "‹ error", tooltip, maps, *layout, connections=changes))

    annotations = [format_signed(-error, 2) for error in errors]
    color = get_model_color(model.model_card)
    output = Output(
        "Your copy",
        f"after {format_count(private_copy.step_count, 'step')}",
        "Beside each bar: the truth (1 or 0) minus the probability. The error starts here.",
        render_probability_bars(model.classes, probabilities, color, annotations),
        len(labels),
        connections=changes,
    )
    probability = math.exp(-backward_pass.loss)
    return (
        t'<div class="backward-pass"><div class="loss-equation"><span>loss = −log '
        t"<i>p</i>({model.classes[label]}) = −log {probability:.3g} = "
        t"<b>{backward_pass.loss:z.2f}</b></span>"
        t"{render_color_legend('goes up', 'goes down')}</div>"
        t"{render_diagram(context.image, columns, output)}</div>"
    )


def _create_weight_column(changes: FloatArray) -> Column | None:
    """Return the first layer's weight changes as images, unless there are too many."""
    input_count, unit_count = changes.shape
    if input_count != IMAGE_SIZE**2 or unit_count > MAX_SINGLE_COLUMN_UNITS:
        return None
    images = normalize_max_abs(changes.T.reshape(-1, IMAGE_SIZE, IMAGE_SIZE))
    return Column(
        "Weights",
        "change",
        "Each neuron's 784 weights change by the image times that neuron's error.",
        np.sign(images) * np.sqrt(np.abs(images)),  # so that small changes are visible too
        column_count=1,
        width=min(1.8 * HEIGHT / unit_count, 90),
        connections=changes.sum(axis=0)[None],
        css_class="weights",
    )
