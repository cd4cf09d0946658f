"""Buttons whose action happens once, however often the click is repeated."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import streamlit as st

from mnist_demo.ui.components.text import display_errors
from mnist_demo.ui.session_state import Field

DOUBLE_CLICK_SECONDS = 0.6


class _ActionHistory(NamedTuple):
    call_count: int = 0
    last_call_time: float = -math.inf


def show_action_button(
    label: str,
    action: Callable[..., object],
    *arguments: object,
    key: str,
    debounce_seconds: float | None = None,
    **button_options: Any,
) -> None:
    """Show a button that calls `action(*arguments)` once for a click and its repetitions.

    After the action, a button with a new key replaces this one, so clicks that were sent before
    the browser displayed the result are recognized as stale. A fragment's timer can also resend
    a click.

    Args:
        label: The button's text.
        action: If it raises `UserError` or `OSError`, a toast shows the message, and the user
            can try again.
        arguments: Passed to `action`.
        key: Identifies the action in the session. The widget's key is "KEY-N" after N calls.
        debounce_seconds: How long the new button ignores clicks, because a fast server displays
            it in the middle of a double click. The default is `DOUBLE_CLICK_SECONDS`.
        button_options: Passed to `st.button`.

    Example:
        show_action_button("Remove", delete_drawing, user, drawing.id, key="remove_drawing")
    """
    history = Field(_ActionHistory(), f"{key}_action_history")
    displayed_history = history.get()
    min_interval = DOUBLE_CLICK_SECONDS if debounce_seconds is None else debounce_seconds

    def call_action() -> None:
        call_count, last_call_time = history.get()
        is_stale = call_count != displayed_history.call_count
        if is_stale or time.monotonic() - last_call_time < min_interval:
            return
        with display_errors(in_callback=True):
            action(*arguments)
            history.set(_ActionHistory(call_count + 1, time.monotonic()))

    widget_key = f"{key}-{displayed_history.call_count}"
    st.button(label, key=widget_key, on_click=call_action, **button_options)
