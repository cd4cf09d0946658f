import asyncio
import json
import threading

import numpy as np
import pytest
from starlette.websockets import WebSocket

from mnist_demo.errors import UserError
from mnist_demo.ui.live import route
from mnist_demo.ui.live.session import LiveSession, RegisteredView

STROKE = {"points": [[1, 2], [3, 4]], "width": 18}


def make_session(render):
    session = LiveSession(views={"view": RegisteredView(render, ())})
    route.live_sessions[session.token] = session
    return session


def make_request(token, **fields):
    return json.dumps({"token": token, "view_keys": ["view"], "strokes": [STROKE]} | fields)


async def exchange_messages(server, *texts):
    """Send `texts` on one connection. Return each response, or the reason for closing."""
    messages = [{"type": "websocket.receive", "text": text} for text in texts]
    incoming = iter([{"type": "websocket.connect"}, *messages, {"type": "websocket.disconnect"}])
    outgoing = []

    async def receive():
        return next(incoming)

    async def send(message):
        outgoing.append(message)

    await server.handle_connection(WebSocket({"type": "websocket"}, receive, send))
    return [message.get("reason") or json.loads(message["text"]) for message in outgoing[1:]]


def send_requests(*texts):
    return asyncio.run(exchange_messages(route.FrameServer(), *texts))


def test_response_has_escaped_html_and_chart_rows():
    name = "<i>"
    session = make_session(
        lambda live_input: {
            "text": t"<p>{name} {len(live_input.strokes)} {live_input.options['unit']}</p>",
            "chart": {"x": np.array([0.5]), "name": [name]},
        }
    )
    [response] = send_requests(make_request(session.token, options={"unit": 3}))
    assert response["patches"]["view"] == {
        "text": "<p>&lt;i&gt; 1 3</p>",
        "chart": [{"x": 0.5, "name": "<i>"}],
    }


def test_error_skips_a_mid_stroke_frame_and_reruns_after_a_final_one():
    def render(live_input):
        raise UserError("invalid")

    session = make_session(render)
    responses = send_requests(
        make_request(session.token, is_pen_down=True),
        make_request(session.token),
        make_request("unknown token"),
    )
    assert [response.get("needs_rerun") for response in responses] == [None, True, True]


def test_token_expires_with_its_session():
    token = make_session(lambda live_input: {}).token
    assert token not in route.live_sessions


@pytest.mark.parametrize(
    "text, expected_reason",
    [
        ("{", "not a valid"),
        (make_request("", strokes=[STROKE | {"width": 1e9}]), "not a valid"),
        (make_request("", strokes=[STROKE | {"points": [[1e30, 0]]}]), "not a valid"),
        (make_request("", strokes=[STROKE | {"points": []}]), "not a valid"),
        (" " * (route.MAX_MESSAGE_LENGTH + 1), "length must be at most 1,000,000"),
    ],
    ids=["syntax", "width", "coordinate", "empty stroke", "length"],
)
def test_invalid_message_closes_the_connection(text, expected_reason):
    [reason] = send_requests(text, make_request(""))
    assert expected_reason in reason


def test_message_rate_and_connection_count_are_limited(monkeypatch):
    monkeypatch.setattr(route, "MAX_MESSAGES_PER_SECOND", 2)
    assert "per second must be at most 2; got 3" in send_requests(*[make_request("")] * 9)[-1]
    monkeypatch.setattr(route, "MAX_CONNECTION_COUNT", 0)
    assert send_requests(make_request("")) == ["The connection count must be at most 0; got 1."]


def test_busy_server_drops_mid_stroke_frames_and_queues_final_ones():
    is_released = threading.Event()
    sessions = [
        make_session(lambda live_input: {"slot": t"{is_released.wait(30)}"})
        for _ in range(route.THREAD_COUNT + 2)
    ]

    async def send_while_busy():
        server, (*busy_sessions, drawing_session) = route.FrameServer(), sessions
        requests = [make_request(session.token) for session in busy_sessions]
        tasks = [asyncio.create_task(exchange_messages(server, text)) for text in requests]
        await asyncio.sleep(0)
        mid_stroke_request = make_request(drawing_session.token, is_pen_down=True)
        dropped = await exchange_messages(server, mid_stroke_request, requests[0])
        is_released.set()
        return dropped, await asyncio.gather(*tasks)

    dropped, completed = asyncio.run(send_while_busy())
    assert [response["is_dropped"] for response in dropped] == [True, True]
    assert all(response["patches"]["view"] == {"slot": "True"} for [response] in completed)
