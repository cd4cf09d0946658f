"""The `streamlit` command with delays added: slow_streamlit LATENCY ELEMENT_DELAY run SCRIPT"""

import asyncio
import sys
import time

from starlette.websockets import WebSocket
from streamlit.runtime.scriptrunner import ScriptRunContext
from streamlit.web.cli import main as run_streamlit


def add_delays(latency, element_delay):
    """Delay each received WebSocket message and each element, by the given seconds."""
    receive, enqueue = WebSocket.receive, ScriptRunContext.enqueue

    async def receive_slowly(websocket):
        message = await receive(websocket)
        if message["type"] == "websocket.receive":
            await asyncio.sleep(latency)
        return message

    def enqueue_slowly(context, message):
        if message.HasField("delta"):
            time.sleep(element_delay)
        enqueue(context, message)

    WebSocket.receive, ScriptRunContext.enqueue = receive_slowly, enqueue_slowly


if __name__ == "__main__":
    add_delays(float(sys.argv[1]), float(sys.argv[2]))
    run_streamlit(sys.argv[3:], prog_name="streamlit")
