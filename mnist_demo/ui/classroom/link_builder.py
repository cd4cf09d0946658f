"""The builder of lesson links, which open a page with the teacher's current selections."""

import streamlit as st

from mnist_demo.models.presets import PRESETS
from mnist_demo.ui.classroom.invitation import (
    get_selected_join_url,
    render_qr_code,
    show_invitation_help,
)
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.selectors import select_dataset
from mnist_demo.ui.query_params import get_query_params
from mnist_demo.ui.session_state import is_simple_view, state
from mnist_demo.ui.urls import PAGE_TITLES, build_page_url, get_session_url


def show_link_builder() -> None:
    """Show the link's options, its address and its QR code."""
    options_column, qr_code_column = st.columns([3, 1], gap="large")
    with options_column:
        page_title = st.segmented_control(
            "It opens on", PAGE_TITLES, default=state.previous_page_title, required=True
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            select_dataset()
            is_simple = st.toggle("Simple view", is_simple_view(), help="Hides advanced controls.")
        join_url = get_selected_join_url()
        query = get_query_params(str(page_title), "simple" if is_simple else "full")
        if page_title == "Classroom":  # its open tab is Manage, which students do not have
            query.pop("tab", None)
        lesson_url = build_page_url(join_url or get_session_url(), str(page_title), query)
        st.code(lesson_url, language=None, wrap_lines=True)
        st.caption(
            "The link carries this model and dataset, the tab that you last had open, and the "
            f"settings on your Train page ({PRESETS[state.preset_name].title}). It never holds the "
            "teacher's key."
        )
        if not join_url:
            show_invitation_help()
    with qr_code_column:
        show_html(t'<div class="invitation">{render_qr_code(lesson_url)}</div>')
