"""Plus and minus buttons for the number of layers and for the width of each layer."""

import re
from collections.abc import Callable
from functools import partial

import streamlit as st

from mnist_demo.models.architecture import MAX_LAYERS, split_layer_tokens
from mnist_demo.ui.session_state import state
from mnist_demo.ui.train.form_state import change_setting
from mnist_demo.ui.train.widget_binding import bind_widget

FIRST_LAYER_TOKENS = {"conv": "3x3x8", "dense": "16"}
MAX_ADDED_POOL_COUNT = 2  # 28x28 then becomes 7x7, or 5x5 without padding

_COUNT_LABELS = {"conv": "Conv layers", "dense": "Hidden layers"}
_WIDTH_LABELS = {"conv": "Filters", "dense": "Neurons"}
_WIDTH_INCREMENTS = {"conv": 2, "dense": 4}
_WIDTH_PATTERN = re.compile(r"(?P<kernel>\d+x\d+x)?(?P<width>\d{1,9})(?P<stride>/\d)?", re.ASCII)


def show_layer_editor() -> None:
    """Show the convolution layers and then the dense layers, in the order of the network."""
    for kind, count_label in _COUNT_LABELS.items():
        layers = _group_layer_tokens(getattr(state.recipe, kind))
        with st.container(key=f"{kind}_layers", horizontal=True, gap="xsmall", width="content"):
            edit_count = partial(change_layer_count, kind)
            _show_stepper(f"**{count_label}**", f"{kind}_count", len(layers), 1, kind, edit_count)
            for index, tokens in enumerate(layers):
                if match := _WIDTH_PATTERN.fullmatch(tokens[0]):
                    _show_stepper(
                        f"{_WIDTH_LABELS[kind]} in {index + 1}",
                        f"{kind}_width_{index}",
                        int(match["width"]),
                        _WIDTH_INCREMENTS[kind],
                        kind,
                        partial(change_layer_width, index),
                    )


def change_layer_count(kind: str, text: str, layer_count: int) -> str:
    """Return the setting `text` of `kind` "conv" or "dense", with `layer_count` layers.

    Layers are removed from the end. A new layer is as wide as the last one.

    Example:
        >>> change_layer_count("conv", "5x5x16/2, pool", 2)
        '5x5x16/2, pool, 3x3x16'
    """
    # One layer more than the limit is kept, so that `plan_layers` reports it.
    layer_count = min(max(layer_count, 0), MAX_LAYERS + 1)
    layers = _group_layer_tokens(text)[:layer_count]
    while len(layers) < layer_count:
        tokens = [FIRST_LAYER_TOKENS[kind]]
        if layers and (match := _WIDTH_PATTERN.fullmatch(layers[-1][0])):
            tokens = [_replace_width(tokens[0], int(match["width"]))]
        downsampling_count = len(re.findall("pool|/", _join_layer_tokens(layers)))
        if kind == "conv" and downsampling_count < MAX_ADDED_POOL_COUNT:
            tokens.append("pool")
        layers.append(tokens)
    return _join_layer_tokens(layers)


def change_layer_width(index: int, text: str, width: int) -> str:
    """Return the setting `text` with `width` filters or units, at least 1, in layer `index`."""
    layers = _group_layer_tokens(text)
    if index < len(layers):  # the same request may have removed the layer
        layers[index][0] = _replace_width(layers[index][0], max(width, 1))
    return _join_layer_tokens(layers)


def _show_stepper(
    label: str,
    name: str,
    value: int,
    increment: int,
    kind: str,
    edit_text: Callable[[str, int], str],
) -> None:
    def update_recipe(entered_value: int) -> None:
        change_setting(kind, edit_text(getattr(state.recipe, kind), entered_value))

    binding = bind_widget(name, value, update_recipe)
    st.number_input(label, value=value, step=increment, width=128, **binding)


def _group_layer_tokens(text: str) -> list[list[str]]:
    """Return each layer's token, together with the "pool" tokens that follow it."""
    layers: list[list[str]] = []
    for token in split_layer_tokens(text):
        if token == "pool" and layers:
            layers[-1].append(token)
        else:
            layers.append([token])
    return layers


def _join_layer_tokens(layers: list[list[str]]) -> str:
    return ", ".join(token for tokens in layers for token in tokens)


def _replace_width(token: str, width: int) -> str:
    return _WIDTH_PATTERN.sub(rf"\g<kernel>{width}\g<stride>", token, count=1)
