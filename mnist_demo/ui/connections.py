"""Decide which connections the server accepts, and who is at the other end."""

from collections.abc import Mapping
from urllib.parse import unquote

import streamlit as st
from starlette.requests import HTTPConnection

from mnist_demo.classroom.authentication import (
    USER_COOKIE,
    User,
    get_teacher_cookie_name,
    get_user_id,
    is_local_request,
)
from mnist_demo.classroom.deployment import (
    get_hostname,
    get_origin,
    get_port,
    get_public_url,
    is_classroom_mode,
    is_loopback,
)
from mnist_demo.classroom.network_addresses import list_network_hosts
from mnist_demo.classroom.teacher_key import get_configured_key, is_teacher_key
from mnist_demo.ui.urls import get_base_path


def is_single_user_server() -> bool:
    """Return whether nothing in the configuration suggests visitors from other computers."""
    return (
        is_loopback(st.get_option("server.address"))
        and not (is_classroom_mode() or get_configured_key() or get_public_url() or get_base_path())
        and st.get_option("server.enableCORS")
        and not st.get_option("server.corsAllowedOrigins")
        and is_loopback(st.get_option("browser.serverAddress"))
    )


def identify_connection(connection: HTTPConnection) -> User:
    """Return the user who sent a request or opened a WebSocket."""
    peer_address = connection.client.host if connection.client else None
    return _identify_user(peer_address, connection.headers, connection.cookies)


def identify_session() -> User:
    """Return the user of the current Streamlit session."""
    peer_address = st.context.ip_address or "127.0.0.1"  # Streamlit reports loopback as None
    headers = {name.lower(): value for name, value in st.context.headers.items()}
    return _identify_user(peer_address, headers, st.context.cookies)


def has_outdated_key() -> bool:
    """Return whether this session's browser was the teacher's before the key was renewed."""
    has_cookie = select_teacher_cookie_name(st.context.headers) in st.context.cookies
    return has_cookie and not identify_session().is_teacher


def select_teacher_cookie_name(headers: Mapping[str, str]) -> str:
    """Return the cookie name for the port in the browser's address bar, as far as it is known."""
    url = get_public_url() or f"http://{headers.get('host', '')}"
    return get_teacher_cookie_name(get_port(url) or st.get_option("server.port"))


def is_allowed_origin(connection: HTTPConnection) -> bool:
    """Return whether the page that opened a WebSocket is this app, or a configured exception."""
    if "origin" not in connection.headers or not st.get_option("server.enableCORS"):
        return True  # only browsers send Origin, and only they attach a user's cookies unasked
    origin = get_origin(connection.headers["origin"])
    if not origin:
        return False
    host_url = f"{origin.partition(':')[0]}://{connection.headers.get('host', '')}"
    public_url = get_public_url()
    allowed_urls = (host_url, public_url or "", *st.get_option("server.corsAllowedOrigins"))
    if origin in map(get_origin, allowed_urls):
        return True
    hostname = get_hostname(origin)
    if hostname == st.get_option("browser.serverAddress") and not is_loopback(hostname):
        return True
    # An unconfigured proxy on this computer replaces Host with the server's own address. The
    # SameSite cookie shows that the browser loaded the app from the site that Origin names.
    return (
        not public_url
        and USER_COOKIE in connection.cookies
        and is_loopback(get_hostname(host_url))
        and (is_loopback(hostname) or hostname in list_network_hosts())
    )


def _identify_user(
    peer_address: str | None, headers: Mapping[str, str], cookies: Mapping[str, str]
) -> User:
    """The teacher is a user with the teacher key, or the local user of a single-user server."""
    key = unquote(cookies.get(select_teacher_cookie_name(headers), ""))
    is_local_user = is_single_user_server() and is_local_request(peer_address, headers)
    return User(get_user_id(cookies), is_teacher=is_local_user or is_teacher_key(key))
