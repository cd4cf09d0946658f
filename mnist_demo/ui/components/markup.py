"""HTML rendering from template strings, with every interpolated value escaped."""

from collections.abc import Iterator
from string.templatelib import Template, convert

import streamlit as st
from markupsafe import Markup, escape


def format_html(template: Template) -> Markup:
    """Render a t-string as HTML, escaping each interpolated value.

    Args:
        template: Its literal text is trusted. An interpolated `Markup` or t-string is inserted
            as HTML, and the items of a list, tuple or iterator are concatenated.

    Example:
        >>> name, accuracy = "a<b", 0.5
        >>> format_html(t"<p>{name}: {accuracy:.0%}</p>")
        Markup('<p>a&lt;b: 50%</p>')
    """
    return Markup().join(
        Markup(item)
        if isinstance(item, str)
        else _format_value(convert(item.value, item.conversion), item.format_spec)
        for item in template
    )


def show_html(content: Template | Markup) -> None:
    """Display a t-string or `Markup` as HTML. A plain `str` is escaped."""
    st.html(str(_format_value(content)))


def show_stylesheet(css: Template | Markup) -> None:
    """Apply `css` to the page, from a hidden element at the current position."""
    # Streamlit puts HTML that has only a style element among the toasts, where one can replace it.
    show_html(t'<style>{css}</style><span class="stylesheet"></span>')


def _format_value(value: object, format_spec: str = "") -> Markup:
    match value:
        case Markup():
            return value
        case Template():
            return format_html(value)
        case list() | tuple() | Iterator():
            return Markup().join(_format_value(item, format_spec) for item in value)
        case _:
            return escape(format(value, format_spec))
