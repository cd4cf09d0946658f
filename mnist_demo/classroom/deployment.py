"""How the server is deployed: the environment variables that a teacher or a host sets."""

import ipaddress
import os
import re
from urllib.parse import urlsplit

from mnist_demo.errors import UserError

CLASSROOM_ENV_VAR = "MNIST_DEMO_CLASSROOM"
PUBLIC_URL_ENV_VAR = "MNIST_DEMO_PUBLIC_URL"
TEACHER_KEY_ENV_VAR = "MNIST_DEMO_TEACHER_KEY"

_DEFAULT_PORTS = {"http": 80, "https": 443}

# ASCII without escapes, so that the URL is the same in a link, a cookie and a request's headers.
_PUBLIC_URL_PATTERN = re.compile(
    r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?(/[\w~-][\w.~-]*)*/?", re.ASCII | re.IGNORECASE
)


def is_classroom_mode() -> bool:
    """Return whether the server was started with `--classroom`."""
    return os.environ.get(CLASSROOM_ENV_VAR) == "1"


def get_public_url() -> str | None:
    """Return the URL at which a host publishes the app, without a trailing slash, if it is set.

    Raises:
        UserError: The variable is set to anything but an HTTP or HTTPS URL without a query.
    """
    url = os.environ.get(PUBLIC_URL_ENV_VAR, "").strip()
    if not url:
        return None
    if not _PUBLIC_URL_PATTERN.fullmatch(url) or not (origin := get_origin(url)):
        raise UserError(
            f"{PUBLIC_URL_ENV_VAR} must be an ASCII URL such as https://school.example/mnist, "
            f"with no query; got {url!r}."
        )
    return origin + urlsplit(url).path.rstrip("/")


def get_origin(url: str) -> str:
    """Return the scheme, host and port of `url` as a browser writes them, or "" if it has none."""
    try:
        url_parts = urlsplit(url)
        scheme, hostname, port = url_parts.scheme, url_parts.hostname, url_parts.port
    except ValueError:
        return ""
    if not hostname or scheme not in _DEFAULT_PORTS:
        return ""
    port_suffix = "" if port in (None, _DEFAULT_PORTS[scheme]) else f":{port}"
    return f"{scheme}://{format_host(hostname)}{port_suffix}"


def get_hostname(url: str) -> str | None:
    """Return the lowercase host name of `url`, or None if `url` is malformed."""
    return urlsplit(get_origin(url)).hostname


def get_port(url: str) -> int | None:
    """Return the explicit or default port of `url`, or None if `url` is malformed."""
    url_parts = urlsplit(get_origin(url))
    return url_parts.port or _DEFAULT_PORTS.get(url_parts.scheme)


def format_host(hostname: str) -> str:
    """Return `hostname` as it is written in a URL, where an IPv6 address has brackets."""
    return f"[{hostname}]" if ":" in hostname else hostname


def is_loopback(hostname: str | None) -> bool:
    """Return whether `hostname` is "localhost" or a loopback IP address."""
    try:
        return hostname == "localhost" or ipaddress.ip_address(hostname or "").is_loopback
    except ValueError:
        return False
