"""The "Network" tab: every layer's activations, and the connections that carry the most."""

from string.templatelib import Template

import numpy as np

from mnist_demo.analysis.interpretability import find_top_classes
from mnist_demo.analysis.operations import Dense
from mnist_demo.array_types import IMAGE_SIZE, FloatArray, LabelArray
from mnist_demo.models.metrics import softmax
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.probability_bars import MAX_BARS, render_probability_bars
from mnist_demo.ui.inside.context import InputSource, InspectionContext, show_live_panel
from mnist_demo.ui.inside.controls import UNSET, Picker, format_layer_title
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
    normalize_by_quantile,
    render_caption,
    to_feature_maps,
)

MAX_VISIBLE_NEURONS = 1024
MAX_CONNECTED_NEURONS = 24  # in a larger layer, only the most active neurons get connections
_FEATURE_MAPS_WIDTH = 450  # pixels, shared by all layers of feature maps
_LAYER_DESCRIPTIONS = {
    "conv": "Convolution: small filters slide over what came before; each makes a map.",
    "pool": "Pooling: each map shrinks, keeping one value from every small square.",
    "dense": "Each neuron weighs up every value in the layer before it.",
}


def show_network_tab(source: InputSource) -> None:
    show_live_panel(source, render_network)


def render_network(context: InspectionContext) -> Template:
    """Render the input, each hidden layer and the bars. A click opens a neuron or a filter."""
    model, logits = context.model, context.logits
    *hidden_layers, _ = model.model_card.layers
    columns: list[Column] = []
    for layer_index, layer in enumerate(hidden_layers):
        if len(layer.shape) == 3:
            columns.append(_create_map_column(context, layer_index))
        else:
            columns += _create_neuron_columns(context, layer_index, columns)

    labels = find_top_classes(softmax(logits), MAX_BARS)  # those that have a bar
    annotations = [format_signed(logit) for logit in logits]
    output = Output(
        "Answer",
        "score → probability",
        "A score for each class, which softmax turns into a probability.",
        render_probability_bars(
            model.classes, softmax(logits), get_model_color(model.model_card), annotations
        ),
        len(labels),
        _create_neuron_picker(len(hidden_layers)) if len(labels) == len(logits) else None,
    )
    if weight_columns := _create_weight_columns(context, len(hidden_layers), labels, output.picker):
        columns += weight_columns
        output = output._replace(connections=np.diag(logits[labels]))
    else:
        connections, weights = _compute_connections(context, len(hidden_layers), labels, columns)
        output = output._replace(connections=connections, weights=weights)

    caption = "Brighter is a stronger response. "
    if output.connections is not None:
        caption += "Blue lines add to a neuron and orange ones subtract; the thickest carry most. "
    has_maps = any(len(layer.shape) == 3 for layer in hidden_layers)
    caption += f"Click a neuron{' or a map' if has_maps else ''}."
    return t"{render_diagram(context.image, columns, output)}{render_caption(caption)}"


def _create_map_column(context: InspectionContext, layer_index: int) -> Column:
    layers = context.model.model_card.layers
    layer = layers[layer_index]
    maps = to_feature_maps(context.activations[layer.name])
    width = min(_FEATURE_MAPS_WIDTH / sum(len(layer.shape) == 3 for layer in layers), 130)
    column_count = min(1 + int(width // 80), len(maps))
    width = min(width, 100 * column_count)
    row_count = min(int(HEIGHT * column_count / width), 12)
    return Column(
        format_layer_title(layer),
        f"{len(maps):,} maps\n{maps.shape[1]}×{maps.shape[2]}",
        f"{_LAYER_DESCRIPTIONS.get(layer.kind, '')} {layer.parameter_count:,} parameters.",
        normalize_by_quantile(maps[: column_count * row_count]),
        column_count,
        width,
        Picker(
            "filter",
            f"Open a map of {format_layer_title(layer)}",
            options={"filter_layer": layer_index, "position": UNSET},
            tab="Filter",
        ),
    )


def _create_neuron_columns(
    context: InspectionContext, layer_index: int, previous_columns: list[Column]
) -> list[Column]:
    layer = context.model.model_card.layers[layer_index]
    activations = context.activations[layer.name].ravel()
    unit_indices = np.arange(min(len(activations), MAX_VISIBLE_NEURONS))
    picker = _create_neuron_picker(layer_index)
    column = Column(
        format_layer_title(layer),
        f"{len(activations):,}\nneurons",
        f"{_LAYER_DESCRIPTIONS.get(layer.kind, '')} {layer.parameter_count:,} parameters.",
        to_feature_maps(normalize_by_quantile(activations[unit_indices])),
        *get_neuron_layout(len(unit_indices)),
        picker,
    )
    if weight_columns := _create_weight_columns(context, layer_index, unit_indices, picker):
        return [weight_columns[0], column]
    connections, weights = _compute_connections(
        context, layer_index, unit_indices, previous_columns
    )
    return [column._replace(connections=connections, weights=weights)]


def _create_neuron_picker(layer_index: int) -> Picker:
    return Picker("neuron", "Open a neuron", options={"neuron_layer": layer_index}, tab="Neuron")


def _create_weight_columns(
    context: InspectionContext, layer_index: int, unit_indices: LabelArray, picker: Picker | None
) -> list[Column]:
    """Return the weights and the products as images, for a small dense layer on the pixels."""
    if layer_index > 0 or len(unit_indices) > MAX_SINGLE_COLUMN_UNITS:
        return []
    inputs, kernel = _get_dense_terms(context, layer_index)
    if kernel is None or len(kernel) != IMAGE_SIZE**2:
        return []
    weights = kernel.T[unit_indices].reshape(-1, IMAGE_SIZE, IMAGE_SIZE)
    products = weights * inputs.reshape(IMAGE_SIZE, IMAGE_SIZE)
    width = min(1.4 * HEIGHT / len(weights), 90)
    tooltip = "One neuron's 784 weights, each drawn at the pixel that it multiplies."
    weight_column = Column(
        "Weights", "784 each", tooltip, normalize_by_quantile(weights), 1, width, picker
    )
    tooltip = "Each pixel times its weight. These and a bias add up to the score."
    return [
        weight_column._replace(connections=products.sum(axis=(1, 2))[None], css_class="weights"),
        Column("× pixels", "", tooltip, normalize_by_quantile(products), 1, width, picker),
    ]


def _compute_connections(
    context: InspectionContext,
    layer_index: int,
    unit_indices: LabelArray,
    previous_columns: list[Column],
) -> tuple[FloatArray | None, FloatArray | None]:
    """Return what each visible unit or map of the previous layer adds to `unit_indices`.

    The second array has the weights, if the previous layer consists of neurons. Either is None
    if the layer's weights are unknown.
    """
    inputs, kernel = _get_dense_terms(context, layer_index)
    if kernel is None:
        return None, None
    source_count = len(to_feature_maps(context.get_layer_inputs(layer_index)[0]))
    visible_count = len(previous_columns[-1].maps) if previous_columns else 1
    activations = context.activations[context.model.model_card.layers[layer_index].name].ravel()
    active = find_top_classes(np.abs(activations[unit_indices]), MAX_CONNECTED_NEURONS)
    products = kernel.T[unit_indices[active]] * inputs
    connections = np.zeros((visible_count, len(unit_indices)), np.float32)
    sums = products.reshape(len(active), -1, source_count).sum(axis=1)  # over a map's positions
    connections[:, active] = sums.T[:visible_count]
    is_fully_visible = len(kernel) == visible_count and kernel.size < 10_000
    return connections, kernel[:, unit_indices] if is_fully_visible else None


def _get_dense_terms(
    context: InspectionContext, layer_index: int
) -> tuple[FloatArray, FloatArray | None]:
    """Return a dense layer's flattened inputs and its kernel, which is None if it is unknown."""
    layer, inputs = context.get_layer(layer_index), context.get_layer_inputs(layer_index)
    if not layer or not isinstance(dense := layer.main_operation, Dense):
        return inputs, None
    return layer.compute_main_inputs(inputs).ravel(), dense.kernel
