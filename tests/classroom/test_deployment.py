import pytest

from mnist_demo.classroom.deployment import PUBLIC_URL_ENV_VAR, get_public_url
from mnist_demo.errors import UserError


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" ", None),
        ("HTTPS://School.example:443/Year-9/mnist/\n", "https://school.example/Year-9/mnist"),
        ("http://[::1]:8080/", "http://[::1]:8080"),
    ],
)
def test_get_public_url_normalizes(monkeypatch, value, expected):
    monkeypatch.setenv(PUBLIC_URL_ENV_VAR, value)
    assert get_public_url() == expected


@pytest.mark.parametrize(
    "value",
    [
        "a.example",
        "ftp://a.example",
        "http://a:99999",
        "http://a/?b",
        "http://a/b;c",
        "http://a/..",
    ],
)
def test_get_public_url_rejects_invalid_value(monkeypatch, value):
    monkeypatch.setenv(PUBLIC_URL_ENV_VAR, value)
    with pytest.raises(UserError, match=PUBLIC_URL_ENV_VAR):
        get_public_url()
