"""Text formatting and error display. User input in Markdown must go through `escape_markdown`."""

import logging
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from mnist_demo.array_types import LabelArray
from mnist_demo.errors import UserError, format_error
from mnist_demo.ui.components.markup import show_html

logger = logging.getLogger(__name__)


def escape_markdown(text: str) -> str:
    """Escape `text` so that Markdown renders no emphasis, link, image, emoji or formula in it."""
    escaped = re.sub(r"([!#$&()*+\-<>\[\\\]^_`{|}~])", r"\\\1", text)
    # Links and emoji are detected after unescaping, so a word joiner (U+2060) breaks them up.
    return re.sub(r"([:@]|\.(?=[^\W\d]))(?=\S)", "\\1\u2060", escaped)


def show_page_heading(title: str, question: str) -> None:
    """Show a page's title and the question that the page answers."""
    show_html(t'<header class="heading"><h1>{title}</h1><p>{question}</p></header>')


def show_section_title(title: str) -> None:
    show_html(t'<p class="section-title">{title}</p>')


def show_notification(message: str, icon: str = ":material/info:") -> None:
    """Show plain text as a toast, which does not shift the layout. Callbacks can call it too."""
    st.toast(escape_markdown(message), icon=icon, duration="long")


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural: "1 image", "1,200 images"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_model_name(title: str) -> str:
    """Return a sentence's subject. A bare title such as "Handwriting" does not read as a name."""
    return f"The model “{title}”"


def format_probability(probability: float) -> str:
    """Return a percentage that is never rounded up to 100%, which softmax cannot reach."""
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def has_long_class_names(classes: Iterable[str]) -> bool:
    """Return whether any class name is longer than two characters, and so needs a wider layout."""
    return max(map(len, classes)) > 2


def format_label_pairs(
    classes: Sequence[str], first_labels: LabelArray, symbol: str, second_labels: LabelArray
) -> list[str]:
    """Return captions such as "4 → 9", on two lines if the class names are long."""
    separator = "\n" if has_long_class_names(classes) else " "
    return [
        f"{classes[first]}{separator}{symbol} {classes[second]}"
        for first, second in zip(first_labels, second_labels, strict=True)
    ]


@contextmanager
def display_errors(in_callback: bool = False) -> Iterator[None]:
    """Catch a UserError or OSError and show its message.

    Args:
        in_callback: Whether to use a toast, because a callback has no position in the page.
    """
    try:
        yield
    except (UserError, OSError) as error:
        if isinstance(error, OSError):  # the message on the page omits the path
            logger.warning("A file operation failed: %s", error)
        if in_callback:
            show_notification(format_error(error), ":material/error:")
        else:
            show_error(format_error(error))


def show_error(error_message: str) -> None:
    """Show the first line of `error_message` as plain text, and any further lines as code."""
    sentence, _, code = error_message.partition("\n")
    st.error(escape_markdown(sentence))
    if code:
        st.code(textwrap.dedent(code), wrap_lines=True)
