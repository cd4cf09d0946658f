"""A client without a browser, which uses Streamlit's WebSocket protocol as the frontend does."""

import asyncio
import json
import secrets
import time
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from mnist_demo.classroom.authentication import USER_COOKIE
from mnist_demo.ui.components.canvas import SYNC_KEY
from mnist_demo.ui.components.drawing import DrawingUpdate, StrokeRecords, to_fabric_object

TIMEOUT_SECONDS = 120  # for one response


class StreamlitClient:
    def __init__(self, socket: ClientConnection, url: str, page_name: str, cookie: str) -> None:
        self._socket, self._url, self._cookie = socket, url, cookie
        self._page_name, _, self._query = page_name.partition("?")
        self._widgets: dict[str, tuple[str, str]] = {}  # key or label -> widget id, fragment id
        self._persistent_states: dict[str, WidgetState] = {}
        self._session_id = ""
        self.component_data: dict[str, Any] = {}  # by key
        self.html = ""  # all st.html output of the last rerun
        self.last_text = ""  # its last text or heading element
        self.errors: list[str] = []

    async def click_button(self, label: str) -> float:
        return await self.set_widget(label, trigger_value=True)

    def set_strokes(self, canvas_key: str, strokes: StrokeRecords) -> None:
        """Replace the drawing with the next rerun, as a browser does when a widget is operated."""
        canvas_data = self.component_data[canvas_key]
        update = DrawingUpdate(strokes, canvas_data["drawingId"], clear_id=strokes[0].id - 1)
        value = msgspec.json.encode({"updates": {canvas_data["drawingName"]: update}})
        widget_id, _ = self._widgets[SYNC_KEY]
        self._persistent_states[SYNC_KEY] = WidgetState(id=widget_id, json_value=value.decode())

    async def set_plain_canvas(self, strokes: StrokeRecords, data_url: str | None = None) -> float:
        """Send a drawing as the plain app's canvas does after each stroke."""
        objects = [to_fabric_object(stroke) for stroke in strokes]
        state = {"drawing": {"raw": {"objects": objects}, "data": data_url}}
        return await self.set_widget("canvas", json_value=json.dumps(state))

    async def upload_file(self, name: str, content: bytes) -> float:
        """Upload `content` through the file uploader `name`. XSRF protection must be off."""
        file_id = secrets.token_hex()
        header = f'--{file_id}\r\nContent-Disposition: form-data; name="file"; filename="file"'
        request = urllib.request.Request(
            f"{self._url}/_stcore/upload_file/{self._session_id}/{file_id}",
            f"{header}\r\n\r\n".encode() + content + f"\r\n--{file_id}--\r\n".encode(),
            {
                "Content-Type": f"multipart/form-data; boundary={file_id}",
                "Cookie": self._cookie,
            },
            method="PUT",
        )
        await asyncio.to_thread(urllib.request.urlopen, request)
        state = {"uploaded_file_info": [{"file_id": file_id}]}
        return await self.set_widget(name, file_uploader_state_value=state)

    async def set_widget(self, name: str, **value: Any) -> float:
        """Change the widget with the key or label `name`."""
        widget_id, fragment_id = self._widgets[name]
        return await self.request_rerun(fragment_id, {name: WidgetState(id=widget_id, **value)})

    async def request_rerun(
        self, fragment_id: str = "", states: dict[str, WidgetState] | None = None
    ) -> float:
        """Rerun the page or one fragment, and return the seconds until the response is complete."""
        message = BackMsg()
        request = message.rerun_script
        request.page_name, request.fragment_id = self._page_name, fragment_id
        request.query_string = self._query
        request.context_info.url = f"{self._url}/{self._page_name}"
        request.widget_states.widgets.extend((self._persistent_states | (states or {})).values())
        self.html = self.last_text = ""
        start_time = time.perf_counter()
        await self._socket.send(message.SerializeToString())
        async with asyncio.timeout(TIMEOUT_SECONDS):
            is_finished = False
            while not is_finished:
                response = ForwardMsg.FromString(await self._socket.recv(decode=False))
                is_finished = self._handle_message(response)
        return time.perf_counter() - start_time

    def _handle_message(self, message: ForwardMsg) -> bool:
        """Record the content of `message`, and return whether it ends the rerun."""
        self._session_id = message.new_session.initialize.session_id or self._session_id
        if message.WhichOneof("type") == "script_finished":
            return message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
        if popover_id := message.delta.add_block.popover.id:
            self._widgets[popover_id.split("-", 2)[-1]] = popover_id, message.delta.fragment_id
        if kind := message.delta.new_element.WhichOneof("type"):
            element = getattr(message.delta.new_element, kind)
            if kind == "html":
                self.html += element.body
            elif kind in ("text", "heading"):
                self.last_text = element.body
            elif kind == "exception" or (kind == "alert" and element.format == element.ERROR):
                self.errors.append(str(element))
            elif widget_id := getattr(element, "id", ""):
                key = widget_id.split("-", 2)[-1]
                for name in (key, getattr(element, "label", key)):
                    self._widgets[name] = widget_id, message.delta.fragment_id
                if kind == "bidi_component" and element.json:
                    self.component_data[key] = json.loads(element.json)
        return False


def connect_socket(url: str, **options: Any) -> connect:
    """Open a WebSocket at the HTTP or HTTPS address `url`."""
    return connect(
        url.replace("http", "ws", 1),
        proxy=None,
        max_size=None,
        open_timeout=TIMEOUT_SECONDS,
        ping_interval=None,
        **options,
    )


@asynccontextmanager
async def connect_client(url: str, page_name: str = "") -> AsyncIterator[StreamlitClient]:
    """Connect as a new student, and load the page."""
    cookie = f"{USER_COOKIE}={secrets.token_hex()}"
    async with connect_socket(
        f"{url}/_stcore/stream",
        subprotocols=[Subprotocol("streamlit")],
        additional_headers={"Cookie": cookie},
    ) as socket:
        client = StreamlitClient(socket, url, page_name, cookie)
        await client.request_rerun()
        yield client
