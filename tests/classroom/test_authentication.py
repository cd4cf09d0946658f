import pytest

from mnist_demo.classroom.authentication import USER_COOKIE, get_user_id, is_local_request

LOCAL_HEADERS = {"host": "localhost:8501", "origin": "http://localhost:8501"}


@pytest.mark.parametrize("host", ["localhost:8501", "LOCALHOST", "127.0.0.1:8501", "[::1]:8501"])
def test_is_local_request_accepts_origin_equal_to_loopback_host(host):
    assert is_local_request("127.0.0.1", {"host": host, "origin": f"http://{host}"})


@pytest.mark.parametrize(
    ("peer_address", "headers"),
    [
        ("192.0.2.1", LOCAL_HEADERS),
        (None, LOCAL_HEADERS),
        ("::1", {}),
        ("::1", {"host": "localhost:8501"}),
        ("::1", LOCAL_HEADERS | {"origin": "null"}),
        ("::1", LOCAL_HEADERS | {"origin": "http://localhost:8080"}),
        ("::1", LOCAL_HEADERS | {"origin": "http://localhost"}),
        ("::1", LOCAL_HEADERS | {"origin": "http://127.0.0.1:8501"}),
        ("::1", LOCAL_HEADERS | {"origin": "https://lesson.example"}),
        ("::1", {"host": "localhost.example:8501", "origin": "http://localhost.example:8501"}),
        ("::1", LOCAL_HEADERS | {"x-forwarded-for": "192.0.2.1"}),
        ("::1", LOCAL_HEADERS | {"x-forwarded-proto": "https"}),
        ("::1", LOCAL_HEADERS | {"forwarded": "for=192.0.2.1"}),
    ],
)
def test_is_local_request_rejects_remote_or_proxied_request(peer_address, headers):
    assert not is_local_request(peer_address, headers)


def test_user_id_is_stable_and_cannot_replace_the_cookie():
    user_id = get_user_id({USER_COOKIE: "secret"})
    assert user_id == get_user_id({USER_COOKIE: "secret"})
    assert user_id != get_user_id({USER_COOKIE: user_id})
    assert get_user_id({}) != get_user_id({})
