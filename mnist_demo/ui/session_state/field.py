"""The descriptor that gives an entry of `st.session_state` a type and a default."""

from copy import copy
from typing import Self, overload

import streamlit as st


class Field[T]:
    """A descriptor for one typed entry of `st.session_state`.

    Args:
        default: The value while the entry is unset.
        key: The storage key. A class attribute uses its own name.
    """

    def __init__(self, default: T, key: str = "") -> None:
        self.default = default
        self.key = key

    def get(self) -> T:
        """Return the stored value, or the default."""
        # A mutable default is stored so that in-place changes persist. Other defaults are not,
        # because a stored value would override the initial value of a widget with this key.
        if isinstance(self.default, list | dict | set):
            self.initialize()
        return st.session_state.get(self.key, self.default)

    def set(self, value: T) -> None:
        st.session_state[self.key] = value

    def is_set(self) -> bool:
        return self.key in st.session_state

    def initialize(self) -> None:
        """Store a copy of the default if the entry is unset, so that a widget starts from it."""
        if not self.is_set():
            self.set(copy(self.default))

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> Self | T:
        return self if instance is None else self.get()

    def __set__(self, instance: object, value: T) -> None:
        self.set(value)

    def __delete__(self, instance: object) -> None:
        st.session_state.pop(self.key, None)


def create_widget_field[T](key: str, value: T) -> Field[T]:
    """Store `value` under `key`, for a widget that displays a value owned by something else.

    Example:
        widget = create_widget_field(f"label_{drawing.id}", drawing.label)
        st.pills("Label", range(10), key=widget.key, on_change=lambda: save(widget.get()))
    """
    field = Field(value, key)
    field.set(value)
    return field
