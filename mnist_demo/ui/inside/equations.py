"""A sum written out term by term, as the Filter and Neuron tabs show it."""

from collections.abc import Sequence
from string.templatelib import Template

from mnist_demo.analysis.network import Layer
from mnist_demo.analysis.operations import Activation
from mnist_demo.ui.inside.heatmaps import format_signed

type Term = tuple[Template, float]  # a description and a value


def render_terms(terms: Sequence[Term], results: Sequence[Term]) -> Template:
    """Render a table of `terms`, and of `results` below a rule."""
    body, footer = (
        [t"<tr><th>{name}</th><td>{format_signed(value, 2)}</td></tr>" for name, value in rows]
        for rows in (terms, results)
    )
    return t'<table class="terms"><tbody>{body}</tbody><tfoot>{footer}</tfoot></table>'


def format_activation_name(layer: Layer) -> str:
    """Return the operations that follow the weighted sum of `layer`, or "" if there are none."""
    names = (
        f"{'leaky ' if operation.negative_slope else ''}{operation.name}"
        if isinstance(operation, Activation)
        else "rescaling"
        for operation in layer.output_operations
    )
    return ", ".join(dict.fromkeys(names))
