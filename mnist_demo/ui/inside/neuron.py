"""The "Neuron" tab: one unit of a dense layer, from its inputs and weights to its output."""

import math
from collections.abc import Callable
from string.templatelib import Template
from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.interpretability import find_top_activating_images
from mnist_demo.analysis.layer_steps import NeuronSteps, apply_activation, compute_neuron_steps
from mnist_demo.analysis.network import Layer
from mnist_demo.analysis.operations import Dense
from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray, LabelArray
from mnist_demo.errors import UserError
from mnist_demo.models.metrics import softmax
from mnist_demo.ui.components.colors import POSITIVE_COLOR
from mnist_demo.ui.components.text import format_probability
from mnist_demo.ui.inside.context import InputSource, InspectionContext, show_live_panel
from mnist_demo.ui.inside.controls import Picker, select_layer
from mnist_demo.ui.inside.equations import format_activation_name, render_terms
from mnist_demo.ui.inside.heatmaps import (
    encode_svg,
    format_signed,
    normalize_by_quantile,
    render_caption,
    render_color_legend,
    render_heatmap,
    render_heatmap_grid,
    to_feature_maps,
)
from mnist_demo.ui.inside.network_overview import MAX_VISIBLE_NEURONS
from mnist_demo.ui.live.view import LiveInput

TERM_COUNT = 4
TOP_IMAGE_COUNT = 10
MAX_WEIGHT_THUMBNAILS = 20  # a larger layer is a grid of circles


class NeuronData(NamedTuple):
    """What does not change with each frame, by layer index."""

    default_units: dict[int, int]  # the most active unit when the tab was opened
    top_indices: dict[int, LabelArray]  # into `test_images`; empty if the dataset is missing
    test_images: ImageArray | None


def show_neuron_tab(source: InputSource) -> None:
    show_live_panel(source, render_neuron, prepare_neuron_data(source))


def prepare_neuron_data(source: InputSource) -> NeuronData:
    model, dataset = source.model, source.dataset
    layers = model.model_card.layers
    names = {index: layer.name for index, layer in enumerate(layers) if len(layer.shape) == 1}
    try:
        activations = source.create_context(LiveInput(source.strokes)).activations
    except UserError:
        activations = source.create_context(LiveInput(())).activations
    default_units = {
        index: int(activations[name][:MAX_VISIBLE_NEURONS].argmax())
        for index, name in names.items()
    }
    if not dataset:
        return NeuronData(default_units, {}, None)
    top_indices = {
        index: find_top_activating_images(model, dataset, name, TOP_IMAGE_COUNT)
        for index, name in names.items()
    }
    return NeuronData(default_units, top_indices, dataset.test.images)


def render_neuron(context: InspectionContext, data: NeuronData) -> Template:
    """Render a picker of neurons, and the selected one's arithmetic and preferred images."""
    layer_specs = context.model.model_card.layers
    layer_index, buttons = select_layer(context, "neuron_layer", [*data.default_units], "neuron")
    activations = context.activations[layer_specs[layer_index].name][:MAX_VISIBLE_NEURONS]
    unit = context.get_option("neuron", len(activations), data.default_units[layer_index])
    is_output = layer_index == len(layer_specs) - 1
    title = f"The score for {context.model.classes[unit]}" if is_output else f"Neuron {unit + 1}"

    layer, thumbnails = context.get_layer(layer_index), to_feature_maps(activations)
    if layer and isinstance(dense := layer.main_operation, Dense):
        steps = compute_neuron_steps(layer, context.get_layer_inputs(layer_index), unit)
        is_on_pixels = layer_index == 0 and len(steps.inputs) == IMAGE_SIZE**2
        if is_on_pixels and len(activations) <= MAX_WEIGHT_THUMBNAILS:
            thumbnails = dense.kernel.T.reshape(-1, IMAGE_SIZE, IMAGE_SIZE)
        body = (
            t"{_render_products(steps, is_on_pixels)}{_render_sum(steps, is_on_pixels)}"
            t"{_render_activation(context, layer, steps.weighted_sum, unit, is_output)}"
        )
        caption = "A neuron multiplies each input by a weight, adds them up with a bias, and "
        caption += "softmax compares the sum with the other scores." if is_output else "bends it."
    else:
        body = t"<p>Its output is <b>{format_signed(activations[unit], 2)}</b>.</p>"
        caption = "This layer's weights cannot be read from the model's file; its outputs can."

    column_count = max(math.ceil(math.sqrt(len(thumbnails) * 14)), 10)
    if len(thumbnails) <= MAX_WEIGHT_THUMBNAILS:
        column_count = max(len(thumbnails), 10 if thumbnails[0].size > 1 else 20)
    picker = Picker("neuron", "Neuron", unit, {"neuron_layer": layer_index})
    grid = render_heatmap_grid(normalize_by_quantile(thumbnails), column_count, picker)
    legend = render_color_legend("positive", "negative")
    return (
        t'<div class="dark-panel neuron"><div class="panel-toolbar">{buttons}<b>{title}</b>'
        t'{legend}</div>{grid}<div class="neuron-steps">{body}</div>'
        t"{_render_top_images(data, layer_index, unit)}</div>{render_caption(caption)}"
    )


def _render_products(steps: NeuronSteps, is_on_pixels: bool) -> list[Template]:
    """Render inputs x weights = products, as images or as square grids of values."""
    input_count = len(steps.inputs)
    size = math.ceil(math.sqrt(input_count))

    def render_values(values: FloatArray) -> Template:
        values = normalize_by_quantile(values)
        if input_count <= 256:
            return render_heatmap_grid(to_feature_maps(values), size)
        padded = np.pad(values, (0, size**2 - input_count), constant_values=np.nan)
        return render_heatmap(padded.reshape(size, size))

    figures = {
        "Pixels" if is_on_pixels else f"{input_count:,} inputs": steps.inputs,
        "× its weights": steps.weights,
        "= products": steps.products,
    }
    return [
        t"<figure>{render_values(values)}<figcaption>{caption}</figcaption></figure>"
        for caption, values in figures.items()
    ]


def _render_sum(steps: NeuronSteps, is_on_pixels: bool) -> Template:
    products = steps.products
    top_indices = np.argsort(-np.abs(products), kind="stable")[:TERM_COUNT].tolist()
    terms = []
    for index in top_indices:
        row, column = divmod(index, IMAGE_SIZE)
        name = f"pixel {row + 1},{column + 1}" if is_on_pixels else f"input {index + 1}"
        factors = f"{steps.inputs[index]:z.2f} × {format_signed(steps.weights[index], 2)}"
        terms.append((t"<small>{name}</small> {factors}", float(products[index])))
    if other_count := len(products) - len(top_indices):
        other_sum = float(np.delete(products, top_indices).sum())
        terms.append((t"{other_count:,} other products", other_sum))
    return render_terms([*terms, (t"bias", steps.bias)], [(t"sum", steps.weighted_sum)])


def _render_activation(
    context: InspectionContext, layer: Layer, weighted_sum: float, unit: int, is_output: bool
) -> Template:
    """Render the function that turns the sum into the output, with a dot at the current sum."""

    def compute_outputs(sums: FloatArray) -> FloatArray:
        outputs = apply_activation(layer, sums, unit)
        if not is_output:
            return outputs
        logits = np.tile(context.logits, (len(sums), 1))
        logits[:, unit] = outputs
        return softmax(logits)[:, unit]

    output = float(compute_outputs(np.array([weighted_sum], np.float32))[0])
    name = "softmax" if is_output else format_activation_name(layer) or "no activation"
    text = format_probability(output) if is_output else format_signed(output, 2)
    url = _plot_function(compute_outputs, weighted_sum, output)
    return (
        t'<figure class="activation-plot"><img src="{url}" alt="The graph of {name}">'
        t'<figcaption>{name} → <b class="neuron-output">{text}</b></figcaption></figure>'
    )


def _plot_function(function: Callable[[FloatArray], FloatArray], x: float, y: float) -> str:
    limit = 5 * 2 ** math.ceil(math.log2(max(abs(x) / 4.5, 1)))  # doubles, so that it rarely moves
    inputs = np.linspace(-limit, limit, 61, dtype=np.float32)
    outputs = function(inputs)
    low, high = outputs.min(initial=0), outputs.max(initial=1)

    def get_point(x: float, y: float) -> tuple[int, int]:
        return round(100 + 90 * x / limit), round(168 - 150 * (y - low) / (high - low))

    curve = " ".join(
        "{},{}".format(*point) for point in map(get_point, inputs, outputs, strict=True)
    )
    (dot_x, dot_y), (_, zero_y) = get_point(x, y), get_point(0, 0)
    labels = "".join(
        f'<text x="{label_x}" y="193">{text}</text>'
        for label_x, text in ((20, f"−{limit}"), (100, "sum"), (180, f"+{limit}"))
    )
    return encode_svg(
        f'<path d="M10 {zero_y}H190M100 10V174" stroke="#fff5"/>'
        f'<polyline points="{curve}" stroke="#f2f5fa" stroke-width="3"/>'
        f'<path d="M{dot_x} {zero_y}V{dot_y}H100" stroke="{POSITIVE_COLOR}" stroke-dasharray="4"/>'
        f'<circle cx="{dot_x}" cy="{dot_y}" r="8" fill="{POSITIVE_COLOR}"/>'
        f'<g fill="#fffb" font-size="16" font-family="sans-serif" text-anchor="middle">'
        f"{labels}</g>",
        200,
        200,
    )


def _render_top_images(data: NeuronData, layer_index: int, unit: int) -> Template:
    if data.test_images is None:
        return t"<p>The dataset that this model learned from is no longer here.</p>"
    images = data.test_images[data.top_indices[layer_index][unit]]
    grid = render_heatmap_grid(images / np.float32(255), TOP_IMAGE_COUNT)
    return t'<div class="top-images"><span>Test images that excite it most</span>{grid}</div>'
