"""Identify users. In every server configuration, a remote user without the key is a student."""

import hashlib
import secrets
from collections.abc import Mapping
from typing import NamedTuple

from mnist_demo.classroom.deployment import get_hostname, is_loopback
from mnist_demo.errors import UserError

USER_COOKIE = "mnist_demo_visitor"

# A tunnel or proxy on this machine connects from loopback, but most add one of these headers.
_PROXY_HEADER_PREFIXES = ("forwarded", "x-forwarded-", "x-real-ip", "via")


class User(NamedTuple):
    """One browser and its role."""

    id: str  # random, and stable while the browser keeps its cookie
    is_teacher: bool

    def require_teacher(self, action: str) -> None:
        """Raise `UserError` for a student. `action` completes "Only the teacher can ..."."""
        if not self.is_teacher:
            raise UserError(f"Only the teacher can {action}.")


def get_user_id(cookies: Mapping[str, str]) -> str:
    """Return the id of the browser that sent `cookies`, or a new one if it sent no user cookie."""
    # The id is stored and displayed, so it is a hash: knowing it does not reveal the cookie.
    token = cookies.get(USER_COOKIE) or secrets.token_hex()
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()[:12]


def get_teacher_cookie_name(port: int) -> str:
    """Return a name that includes `port`, because browsers share cookies between a host's ports."""
    return f"mnist_demo_key_{port}"


def is_local_request(peer_address: str | None, headers: Mapping[str, str]) -> bool:
    """Return whether a request comes from this app's page, opened directly on this computer.

    A proxy may replace Host with a loopback address and add no header, but it passes on the
    browser's Origin, which then differs from Host.

    Args:
        peer_address: The IP address at the other end of the connection.
        headers: The request's headers, with lowercase names.
    """
    origin, host = headers.get("origin", "").lower(), headers.get("host", "").lower()
    return (
        is_loopback(peer_address)
        and origin in (f"http://{host}", f"https://{host}")
        and is_loopback(get_hostname(origin))
        and not any(name.startswith(_PROXY_HEADER_PREFIXES) for name in headers)
    )
