import asyncio
from types import SimpleNamespace

import pytest
from starlette.responses import Response
from streamlit.runtime import Runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from mnist_demo.classroom.teacher_key import get_teacher_key
from mnist_demo.ui.limit_middleware import UploadLimitMiddleware, WebSocketLimitMiddleware
from tests.helpers.asgi import run_coroutine, send_request


@pytest.fixture
def teacher_headers():
    return {"cookie": f"mnist_demo_key_8501={get_teacher_key()}"}


def test_websocket_limit_counts_open_student_connections(teacher_headers):
    async def accept_briefly(scope, receive, send):
        await send({"type": "websocket.accept"})
        await asyncio.sleep(0)

    async def connect_concurrently(*header_sets):
        requests = (
            send_request(app, "/", headers, scope_type="websocket") for headers in header_sets
        )
        return [
            message["type"] == "websocket.accept" for message in await asyncio.gather(*requests)
        ]

    app = WebSocketLimitMiddleware(accept_briefly, max_count=2)
    for _ in range(2):
        is_accepted = run_coroutine(connect_concurrently({}, {}, {}, teacher_headers))
        assert is_accepted == [True, True, False, True]


def test_upload_limit_bounds_memory_of_students_without_cookies(monkeypatch, teacher_headers):
    file_manager, active_ids = MemoryUploadedFileManager(""), set(map(str, range(30)))
    runtime = SimpleNamespace(
        uploaded_file_mgr=file_manager, is_active_session=active_ids.__contains__
    )
    monkeypatch.setattr(Runtime, "instance", lambda: runtime)

    async def store_file(scope, receive, send):
        await asyncio.sleep(0)
        file_manager.add_file(scope["path"].split("/")[-2], UploadedFileRec("file", "", "", b""))
        await Response()(scope, receive, send)

    async def upload_concurrently(session_ids, headers):
        headers = headers | {"content-length": str(50 * 2**20)}
        requests = (send_request(app, f"/upload/{id_}/file", headers, "PUT") for id_ in session_ids)
        return [message["status"] for message in await asyncio.gather(*requests)]

    def upload(*session_ids, headers=None):
        return run_coroutine(upload_concurrently(session_ids, headers or {}))

    app = UploadLimitMiddleware(store_file)
    assert upload(0, headers={"transfer-encoding": "chunked"}) == [413]
    assert upload(*range(21)) == [200] * 20 + [413]
    assert upload(21) == [413] and upload("teacher", headers=teacher_headers) == [200]
    file_manager.remove_file("0", "file")
    active_ids.remove("1")
    assert upload(22, 23, 24) == [200, 200, 413]
    assert not file_manager.get_files("1", ["file"]) and file_manager.get_files("2", ["file"])
