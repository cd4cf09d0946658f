"""Controls inside a live panel. They set the browser's options, so they need no rerun."""

import json
from collections.abc import Sequence
from pathlib import Path
from string.templatelib import Template
from typing import NamedTuple

import streamlit as st

from mnist_demo.models.architecture import LayerSpec
from mnist_demo.models.registry import load_model_card
from mnist_demo.ui.inside.context import InspectionContext
from mnist_demo.ui.session_state import state

UNSET = -1  # the value of an option that selects its default
_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


class Picker(NamedTuple):
    """Makes an element a grid whose cells are selected by pointer or by arrow keys.

    Attributes:
        option: The option that receives the index of the selected cell.
        selected: The index of the selected cell, if any.
        options: Further options to set.
        tab: The title of a tab to open on a click.
    """

    option: str
    description: str
    selected: int | None = None
    options: dict[str, int] | None = None
    tab: str = ""

    def render_attributes(self, count: int, column_count: int) -> Template:
        """Return the HTML attributes for a grid of `count` cells, which controls.js reads."""
        data = self._asdict() | {"count": count, "columnCount": column_count}
        description = data.pop("description")
        role = t'role="slider" aria-valuemax="{count - 1}" aria-valuenow="{self.selected or 0}"'
        return (
            t'data-picker="{json.dumps(data)}" tabindex="0" aria-label="{description}" '
            t"{t'role=button' if self.tab else role}"
        )


def enable_pickers() -> None:
    """Load the script that handles pickers and the Play button."""
    st.components.v2.component("inside_controls", js=_SCRIPT)(key="inside_controls")


def format_layer_title(layer: LayerSpec) -> str:
    """Return the displayed name of `layer`, such as "Conv 1" for "conv_1"."""
    return layer.name.replace("_", " ").capitalize()


def select_layer(
    context: InspectionContext, option: str, layer_indices: Sequence[int], *reset_options: str
) -> tuple[int, Template]:
    """Return the selected one of `layer_indices`, and a button for each of them.

    Args:
        context: Provides the layers and the options.
        option: The option that holds the selection.
        layer_indices: Indices into the model card's layers. The first is the default.
        reset_options: The options that a click returns to their defaults.
    """
    layers = context.model.model_card.layers
    selected_index = context.get_option(option, len(layers), UNSET)
    if selected_index not in layer_indices:
        selected_index = layer_indices[0]
    buttons = [
        t'<button data-live-options="{json.dumps(options)}" '
        t'aria-pressed="{json.dumps(index == selected_index)}">'
        t"{format_layer_title(layers[index])}</button>"
        for index in layer_indices
        for options in [dict.fromkeys(reset_options, UNSET) | {option: index}]
    ]
    return selected_index, t"{buttons}"


def suggest_models(message: str, *model_names: str) -> None:
    """Explain that a tab needs another kind of model, and show a button for each suggestion."""
    st.info(message)
    with st.container(horizontal=True):
        for name in model_names:
            if st.button(f"Open {load_model_card(name).title}", type="primary"):
                state.model_name = name
                st.rerun()
