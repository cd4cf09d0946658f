"""The "Filter" tab: a convolution's or a pooling's window, sliding over its input."""

import json
import math
import re
from string.templatelib import Template

import numpy as np

from mnist_demo.analysis.interpretability import normalize_max_abs
from mnist_demo.analysis.layer_steps import WindowSteps, compute_window_steps
from mnist_demo.analysis.network import Layer
from mnist_demo.analysis.operations import Convolution, Pooling
from mnist_demo.array_types import FloatArray
from mnist_demo.ui.inside.context import InputSource, InspectionContext, show_live_panel
from mnist_demo.ui.inside.controls import UNSET, Picker, select_layer, suggest_models
from mnist_demo.ui.inside.equations import format_activation_name, render_terms
from mnist_demo.ui.inside.heatmaps import (
    format_signed,
    normalize_by_quantile,
    render_caption,
    render_color_legend,
    render_heatmap,
    render_heatmap_grid,
    to_feature_maps,
)

MAX_FEATURE_MAPS = 256
MAX_ANNOTATED_SIZE = 7  # the cells of a larger window are too small for their values


def show_filter_tab(source: InputSource) -> None:
    layers = source.model.model_card.layers
    if layer_indices := [index for index, layer in enumerate(layers) if len(layer.shape) == 3]:
        show_live_panel(source, render_filter, layer_indices)
    else:
        suggest_models("Filters belong to convolution layers; this model shows none.", "fast-cnn")


def render_filter(context: InspectionContext, layer_indices: list[int]) -> Template:
    """Render one position of the selected filter in steps, and a picker of all feature maps."""
    layer_index, buttons = select_layer(
        context, "filter_layer", layer_indices, "position", "is_playing"
    )
    all_maps = to_feature_maps(
        context.activations[context.model.model_card.layers[layer_index].name]
    )
    maps = all_maps[:MAX_FEATURE_MAPS]
    map_index = context.get_option("filter", len(maps), default=0)
    layer = context.get_layer(layer_index)
    operation = layer.main_operation if layer else None
    if layer and isinstance(operation, Convolution | Pooling):
        steps, play_button = _render_steps(context, layer_index, layer, map_index, maps[map_index])
        caption = (
            "Drag the window. The same weights slide over every place, and the map lights up "
            "where they fit. Nobody drew them: they were learned."
            if isinstance(operation, Convolution)
            else "Drag the window. Pooling has no weights: it shrinks each map, so that a small "
            "shift of the stroke changes little."
        )
    else:
        heatmap = render_heatmap(normalize_max_abs(maps[map_index]))
        steps, play_button = [_render_figure(heatmap, f"Map {map_index + 1}")], t""
        caption = "This layer's weights cannot be read from the model's file; its maps can."
    if len(all_maps) > len(maps):
        caption += f" These are the first {len(maps)} of {len(all_maps):,} maps."

    options = {"filter_layer": layer_index, "position": UNSET}
    picker = Picker("filter", "Feature map", map_index, options)
    grids = {"Feature maps: click one": normalize_by_quantile(maps)}
    if isinstance(operation, Convolution) and operation.kernel.shape[2] == 1:
        kernels = to_feature_maps(operation.kernel[:, :, 0, : len(maps)])
        grids = {"Filters": normalize_max_abs(kernels, per_image=True)} | grids
    column_count = max(math.ceil(math.sqrt(len(maps) * 7 / len(grids))), 16 // len(grids))
    figures = [
        _render_figure(render_heatmap_grid(values, column_count, picker), title)
        for title, values in grids.items()
    ]
    return (
        t'<div class="dark-panel filter"><div class="panel-toolbar">{buttons}{play_button}'
        t"{render_color_legend('positive', 'negative')}</div>"
        t'<div class="window-steps">{steps}</div><div class="filter-grids">{figures}</div></div>'
        t"{render_caption(caption)}"
    )


def _render_steps(
    context: InspectionContext,
    layer_index: int,
    layer: Layer,
    map_index: int,
    feature_map: FloatArray,
) -> tuple[list[Template], Template]:
    """Return the figures from the input to the feature map, and the Play button."""
    # Until the window is moved, it is at the strongest response and the map is complete.
    moved_index = context.get_option("position", feature_map.size, UNSET)
    index = int(feature_map.argmax()) if moved_index == UNSET else moved_index
    position = divmod(index, feature_map.shape[1])
    visible_map = normalize_max_abs(feature_map)
    if moved_index != UNSET:
        visible_map.flat[index + 1 :] = np.nan

    layer_inputs = context.get_layer_inputs(layer_index)
    steps = compute_window_steps(layer, layer_inputs, map_index, position)
    picker = Picker("position", "The window's position", index)
    attributes = picker.render_attributes(feature_map.size, feature_map.shape[1])
    input_scale = max(float(np.abs(steps.input_map).max()), 1e-12)
    input_title = f"Input map {steps.channel_index + 1}" if layer_index else "Pixels"
    figures = [
        _render_figure(
            _render_window(
                steps.input_map / input_scale, steps.corner, len(steps.patch), attributes
            ),
            input_title,
        ),
        _render_figure(_render_numbers(steps.patch, input_scale), "In the window"),
        *_render_arithmetic(layer, steps, layer_inputs.shape[-1], float(feature_map[position])),
        _render_figure(
            _render_window(visible_map, position, 1, attributes), f"Map {map_index + 1}"
        ),
    ]

    is_playing = bool(context.get_option("is_playing", 2, default=0))
    start = moved_index if 0 < moved_index < feature_map.size - 1 else 0
    play_data = json.dumps({"count": feature_map.size, "start": start})
    return figures, (
        t'<button class="play" data-play="{play_data}" aria-pressed="{json.dumps(is_playing)}">'
        t"{'Pause' if is_playing else 'Play'}</button>"
    )


def _render_arithmetic(
    layer: Layer, steps: WindowSteps, channel_count: int, output: float
) -> list[Template]:
    name = format_activation_name(layer)
    activation = [(t"{name}", output)] if name else []
    if steps.kernel is None:
        is_max = getattr(layer.main_operation, "reduction", "") == "max"
        result = t"{'the largest' if is_max else 'the mean'}", steps.result
        return [render_terms([], [result, *activation])]
    products = steps.patch * steps.kernel
    terms = [(t"products", float(products.sum()))]
    if channel_count > 1:
        terms.append((t"{channel_count - 1} other maps", steps.other_channels_sum))
    return [
        _render_figure(_render_numbers(steps.kernel), "× the filter"),
        _render_figure(_render_numbers(products), "= products"),
        render_terms([*terms, (t"bias", steps.bias)], [(t"sum", steps.result), *activation]),
    ]


def _render_figure(body: Template, caption: str) -> Template:
    return t"<figure>{body}<figcaption>{caption}</figcaption></figure>"


def _render_window(
    values: FloatArray, corner: tuple[int, int], window_size: int, attributes: Template
) -> Template:
    """Render `values` with the outline of a window whose top left is at `corner`."""
    (top, left), (height, width) = corner, values.shape
    style = f"top:{top / height:.2%}; left:{left / width:.2%}; width:{window_size / width:.2%}"
    outline = t'<u style="{style}"></u>'
    return t'<div class="window-image" {attributes}>{render_heatmap(values)}{outline}</div>'


def _render_numbers(values: FloatArray, scale: float = 0) -> Template:
    """Render a square heatmap of `values` divided by `scale`, with each value written on it."""
    colors = values / scale if scale else normalize_max_abs(values)
    numbers, decimals = [], 3 if np.abs(values).max() < 0.1 else 2
    if len(values) <= MAX_ANNOTATED_SIZE:
        numbers = [
            t'<span class="{"dark-text" if abs(color) > 0.6 else ""}">'
            t"{_format_compact(value, decimals)}</span>"
            for value, color in zip(values.ravel().tolist(), colors.ravel().tolist(), strict=True)
        ]
    return (
        t'<div class="number-grid">{render_heatmap(colors)}'
        t'<p style="--size:{len(values)}">{numbers}</p></div>'
    )


def _format_compact(value: float, decimals: int) -> str:
    """Format `value` without a plus sign or redundant zeros: 0.08 as ".08", 0.0 as "0"."""
    text = format_signed(value, decimals if abs(value) < 1 else 1 if abs(value) < 10 else 0)
    return re.sub(r"\+|\b0(?=\.)|\.0+$", "", text) or "0"
