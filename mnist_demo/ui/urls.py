"""The app's URLs, which depend on HTTPS, a base path and a reverse proxy."""

from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

import streamlit as st

from mnist_demo.classroom.deployment import (
    format_host,
    get_hostname,
    get_origin,
    get_public_url,
    is_loopback,
)
from mnist_demo.classroom.network_addresses import WILDCARD_ADDRESSES, list_network_hosts

PAGE_TITLES = ("Draw", "Dataset", "Train", "Compare", "Inside", "Classroom")


def get_route_path(path: str = "") -> str:
    """Return the path at which the server must mount `path`, such as "/live"."""
    base_path = st.get_option("server.baseUrlPath").strip("/")
    return f"/{base_path}{path}" if base_path else path


def get_base_path() -> str:
    """Return the configured path of the app as browsers see it: "" or, for example, "/mnist"."""
    return urlsplit(get_public_url() or "").path or get_route_path()


def get_browser_path(path: str = "") -> str:
    """Return the path at which this session's browser reaches the route `path`."""
    page_path = urlsplit(st.context.url or "").path.rstrip("/")
    base_path = get_base_path()
    if base_path and f"{page_path}/".startswith(f"{base_path}/"):
        return base_path + path
    # A proxy may remove a prefix that the server is not told about.
    parent_path, _, page_name = page_path.rpartition("/")
    return (parent_path if page_name.title() in PAGE_TITLES else page_path) + path


def get_server_url() -> str:
    """Return the app's URL for the terminal: the public one, or else the one on this computer."""
    bind_address = st.get_option("server.address")
    hostname = "localhost" if bind_address in WILDCARD_ADDRESSES else bind_address
    return get_public_url() or _build_direct_url(hostname)


def get_session_url() -> str:
    """Return the app's URL as this session's browser opened it, without a page or a query."""
    origin = get_origin(st.context.url or "")
    return origin + get_browser_path() if origin else get_server_url()


def list_join_urls() -> list[str]:
    """Return the app's URLs for other devices, most likely reachable first. There may be none."""
    if public_url := get_public_url():
        return [public_url]
    session_url = get_session_url()
    hostname = get_hostname(session_url)
    if hostname not in WILDCARD_ADDRESSES and not is_loopback(hostname):
        return [session_url]  # known to work, for example through a tunnel
    bind_address = st.get_option("server.address")
    hostnames = list_network_hosts() if bind_address in WILDCARD_ADDRESSES else [bind_address]
    return [_build_direct_url(hostname) for hostname in hostnames if not is_loopback(hostname)]


def build_page_url(app_url: str, page_title: str, query: Mapping[str, str] | None = None) -> str:
    """Return a link to one page.

    Args:
        app_url: The app's URL, without a trailing slash.
        page_title: One of `PAGE_TITLES`.
        query: The link's parameters.

    Example:
        build_page_url("https://school.example/mnist", "Train", {"recipe": "mlp"})
    """
    page_name = "" if page_title == PAGE_TITLES[0] else page_title.lower()
    return f"{app_url}/{page_name}?{urlencode(query or {})}".removesuffix("?")


def _build_direct_url(hostname: str) -> str:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    return f"{scheme}://{format_host(hostname)}:{st.get_option('server.port')}{get_route_path()}"
