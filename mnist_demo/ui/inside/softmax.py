"""The "Scores" tab: the steps of softmax, from logits to probabilities."""

from string.templatelib import Template

import streamlit as st

from mnist_demo.analysis.interpretability import compute_softmax_steps, find_top_classes
from mnist_demo.ui.components.colors import get_model_color
from mnist_demo.ui.components.probability_bars import MAX_BARS, render_probability_bar
from mnist_demo.ui.inside.context import InputSource, InspectionContext, show_live_panel
from mnist_demo.ui.inside.heatmaps import format_signed
from mnist_demo.ui.session_state import SessionState

TEMPERATURES = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 20, 50)


def show_softmax_tab(source: InputSource) -> None:
    """Show a temperature slider and a table of each class's intermediate values in softmax."""
    temperature = st.select_slider(
        "Temperature",
        TEMPERATURES,
        value=SessionState.temperature.default,
        key=SessionState.temperature.key,
        help="Scores are divided by this before softmax. The model itself uses 1.",
        persist_state="page",
    )
    show_live_panel(source, render_softmax_table, temperature)
    st.caption(
        "Heat evens the bars out and cold sharpens them, but the winner never changes.",
        help="Taking the top score off first keeps the powers small, and changes no probability.",
    )


def render_softmax_table(context: InspectionContext, temperature: float) -> Template:
    logits, color = context.logits, get_model_color(context.model.model_card)
    shifted_logits, exponentials, probabilities = compute_softmax_steps(logits, temperature)
    denominator = float(exponentials.sum())
    visible_labels = find_top_classes(logits, MAX_BARS)
    rows = []
    for label in visible_labels:
        css_class = "top-class" if shifted_logits[label] == 0 else ""
        rows.append(
            t'<tr class="{css_class}"><th>{context.model.classes[label]}</th>'
            t"<td>{format_signed(logits[label], 2)}</td>"
            t"<td>{format_signed(shifted_logits[label], 2)}</td>"
            t"<td>{exponentials[label]:.4f}</td>"
            t"<td>{render_probability_bar(probabilities[label], color)}</td></tr>"
        )
    if omitted_count := len(logits) - len(visible_labels):
        omitted_sum = max(denominator - float(exponentials[visible_labels].sum()), 0.0)
        rows.append(
            t'<tr><th colspan="3">{omitted_count} more</th><td>{omitted_sum:.4f}</td>'
            t"<td>{render_probability_bar(omitted_sum / denominator, color)}</td></tr>"
        )
    return (
        t'<table class="softmax-table"><thead><tr><th>Class</th><th>Score</th>'
        t"<th>(score − top) ÷ {temperature:g}</th><th><i>e</i> to that power</th>"
        t"<th>÷ {denominator:.4f} = probability</th></tr></thead><tbody>{rows}</tbody>"
        t'<tfoot><tr><th colspan="3">Total</th><td>{denominator:.4f}</td><td>100%</td></tr></tfoot>'
        t"</table>"
    )
