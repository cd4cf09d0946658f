"""Call ASGI applications directly, without a socket."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

from starlette.datastructures import Headers


def run_coroutine(coroutine):
    """Run `coroutine` in a new thread, because Playwright keeps an event loop in the main one."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, asyncio.wait_for(coroutine, timeout=30)).result()


async def send_request(app, target, headers=None, method="GET", scope_type="http"):
    """Return the first message that `app` sends in response to a request for `target`."""
    path, _, query = target.partition("?")
    scope = {
        "type": scope_type,
        "scheme": "http",
        "method": method,
        "path": unquote(path),
        "query_string": query.encode(),
        "headers": Headers({"host": "localhost:8501"} | (headers or {})).raw,
    }
    messages = asyncio.Queue()
    await app(scope, None, messages.put)
    return messages.get_nowait()
