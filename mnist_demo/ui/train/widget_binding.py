"""Bind a widget to a value that the server also changes, as when a recipe is selected."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from mnist_demo.ui.session_state import state


def bind_widget[T](name: str, value: T, on_change: Callable[[Any], object]) -> dict[str, Any]:
    """Return the `key` and `on_change` arguments of a widget whose initial value is `value`.

    A browser sends the values of all its widgets with each request, and on a slow server these can
    be older than the server's. So when the server changes the value, the widget gets a new key, and
    values under an old key are ignored. Otherwise the server never writes to the widget, which
    would overwrite what the user is typing.

    Args:
        name: Identifies the widget in the session. Its key is "NAME-VERSION".
        value: The current value. Pass it to the widget too.
        on_change: Receives each value that the user enters.

    Example:
        st.number_input("Steps", value=steps, **bind_widget("steps", steps, set_steps))
    """
    version, previous_value = state.widget_bindings.get(name, (0, value))
    version += previous_value != value
    state.widget_bindings[name] = version, value
    key = f"{name}-{version}"

    def handle_change() -> None:
        latest_version, latest_value = state.widget_bindings[name]
        entered_value = st.session_state[key]
        if version == latest_version and entered_value != latest_value:
            state.widget_bindings[name] = version, entered_value
            on_change(entered_value)

    return {"key": key, "on_change": handle_change}
