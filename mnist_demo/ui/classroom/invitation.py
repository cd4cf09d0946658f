"""The QR code that joins a class, and the teacher's sign-in form."""

from functools import lru_cache

import segno
import streamlit as st
from markupsafe import Markup

from mnist_demo.classroom.authentication import USER_COOKIE
from mnist_demo.classroom.deployment import get_public_url, is_classroom_mode
from mnist_demo.classroom.teacher_key import is_teacher_key
from mnist_demo.ui.components.markup import format_html, show_html
from mnist_demo.ui.session_state import SessionState, get_user, state
from mnist_demo.ui.urls import build_page_url, list_join_urls


def get_selected_join_url() -> str | None:
    """Return the selected or first URL that other devices can reach, or None if there is none."""
    join_urls = list_join_urls()
    if state.network_address in join_urls:
        return state.network_address
    return next(iter(join_urls), None)


def show_invitation(join_url: str) -> None:
    """Show the Classroom page's address under `join_url`, as a QR code and as text."""
    qr_code = render_qr_code(build_page_url(join_url, "Classroom"))
    host = join_url.removeprefix("http://")
    # The only line break opportunity is before the path, so the host is readable at a distance.
    show_html(
        t'<div class="invitation" style="--character-count:{len(host)}"><p>Scan to join</p>'
        t'{qr_code}<p class="address">{host}<wbr>/classroom</p></div>'
    )
    if len(join_urls := list_join_urls()) > 1:
        with st.popover("Phones cannot connect?", type="tertiary", width="stretch"):
            st.radio(
                "Try another network",
                join_urls,
                key=SessionState.network_address.key,
                persist_state="session",
            )
    elif not get_public_url():
        st.caption("Phones must be on the same network.", text_alignment="center")


def show_invitation_help() -> None:
    """Explain how to make the server reachable from other devices."""
    if is_classroom_mode():
        st.caption("To invite a class, connect this computer to their network and reload.")
    else:
        st.caption("To invite a class, add `serve --classroom` to the command that starts this.")


def show_teacher_sign_in() -> None:
    """Ask for the teacher key if the host strips cookies, so that `?key=` has no effect."""
    user = get_user()
    if user.is_teacher or not st.context.headers or USER_COOKIE in st.context.cookies:
        return
    with st.popover("Teacher?", type="tertiary"), st.form("teacher_sign_in", border=False):
        key = st.text_input("Teacher's key", type="password")
        st.caption("No cookies reach this server, so this lasts until you reload the page.")
        if st.form_submit_button("Sign in"):
            if is_teacher_key(key.strip()):
                state.user = user._replace(is_teacher=True)
                st.rerun()
            st.error("That is not the teacher's key.")


@lru_cache(maxsize=16)
def render_qr_code(url: str) -> Markup:
    """Render black on white in both themes, because some phones cannot scan inverted codes."""
    data_url = segno.make_qr(url).png_data_uri(border=3)
    return format_html(t'<img class="qr-code" src="{data_url}" alt="QR code for {url}">')
