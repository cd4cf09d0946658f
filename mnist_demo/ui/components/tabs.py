"""Tabs of which only the open one is computed. The open tab is the link parameter `tab`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from mnist_demo.ui.components.text import display_errors, show_notification
from mnist_demo.ui.query_params import save_state_to_url
from mnist_demo.ui.session_state import Field, state


def show_tabs(
    field: Field[str | None], views: Mapping[str, Callable[..., None]], *arguments: object
) -> None:
    """Show a tab for each view, and call the open tab's function.

    Args:
        field: The session state field that holds the open tab's title.
        views: The function that renders each tab, by title.
        arguments: Passed to that function.
    """
    bind_tab_to_url(field, list(views))
    tabs = st.tabs(list(views), key=field.key, on_change="rerun")
    for tab, show_view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab, display_errors():
                show_view(*arguments)


def bind_tab_to_url(field: Field[Any], titles: Sequence[str]) -> None:
    """Keep the page's open tab in the URL, and restore it from a link or after a page switch.

    Args:
        field: Holds the open tab's title. Create its widget after this call, with no default.
        titles: The tabs that this user can open. The first is the default.
    """
    if not field.is_set() or field.get() not in titles:
        slug = state.tab_slugs.get(state.page_title, "")
        title = next((title for title in titles if _get_slug(title) == slug), None)
        if slug and not title and not field.is_set():
            message = f"This link's 'tab' parameter has the unknown value {slug[:40]!r}"
            show_notification(f"{message}; using {titles[0]}.", ":material/link_off:")
        field.set(title or titles[0])
    state.tab_slugs[state.page_title] = "" if field.get() == titles[0] else _get_slug(field.get())
    save_state_to_url()  # a fragment's rerun does not reach the call in layout.py


def _get_slug(title: str) -> str:
    return title.lower().replace(" ", "-")
