import socket
from types import SimpleNamespace

import psutil
import pytest
import streamlit as st

from mnist_demo.classroom.deployment import PUBLIC_URL_ENV_VAR
from mnist_demo.ui.urls import build_page_url, get_browser_path, get_server_url, list_join_urls
from tests.helpers.streamlit_options import configure_server

INTERFACES = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "eth0": "10.0.0.9", "wlan0": "10.1.2.3"}
LOCAL_URL = "http://localhost:8501"
DIRECT_HTTPS = {"server.baseUrlPath": "/a/", "server.sslCertFile": "certificate.pem"}


@pytest.mark.parametrize(
    ("settings", "page_url", "expected"),
    [
        ({}, f"{LOCAL_URL}/classroom", []),
        ({"server.address": None}, LOCAL_URL, ["http://10.1.2.3:8501", "http://172.17.0.1:8501"]),
        ({"server.address": "10.9.9.9"}, None, ["http://10.9.9.9:8501"]),
        ({"server.address": "10.9.9.9"} | DIRECT_HTTPS, LOCAL_URL, ["https://10.9.9.9:8501/a"]),
        ({}, "https://me:pw@lesson.example/classroom?key=x", ["https://lesson.example"]),
        ({}, "https://lesson.example/a/classroom", ["https://lesson.example/a"]),
        ({PUBLIC_URL_ENV_VAR: "https://lesson.example/a"}, LOCAL_URL, ["https://lesson.example/a"]),
    ],
)
def test_list_join_urls_lists_reachable_addresses(monkeypatch, settings, page_url, expected):
    addresses = {
        name: [SimpleNamespace(family=socket.AF_INET, address=address)]
        for name, address in INTERFACES.items()
    }
    stats = {name: SimpleNamespace(isup=name != "eth0") for name in INTERFACES}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: stats)
    monkeypatch.setattr(st, "context", SimpleNamespace(url=page_url))
    configure_server(monkeypatch, settings)
    assert list_join_urls() == expected


@pytest.mark.parametrize(
    ("base_path", "page_path", "expected"),
    [
        ("", "", "/live"),
        ("", "/inside", "/live"),
        ("", "/removed/by/proxy/inside", "/removed/by/proxy/live"),
        ("mnist", "/mnist", "/mnist/live"),
        ("train", "/train", "/train/live"),
        ("train", "/train/train", "/train/live"),
    ],
)
def test_get_browser_path_keeps_the_prefix(monkeypatch, base_path, page_path, expected):
    configure_server(monkeypatch, {"server.baseUrlPath": base_path})
    monkeypatch.setattr(st, "context", SimpleNamespace(url=LOCAL_URL + page_path))
    assert get_browser_path("/live") == expected


def test_build_page_url_extends_server_url(monkeypatch):
    configure_server(monkeypatch, {"server.address": "::1"} | DIRECT_HTTPS)
    assert build_page_url(get_server_url(), "Draw") == "https://[::1]:8501/a/"
    assert build_page_url("/a", "Train", {"model": "a&b"}) == "/a/train?model=a%26b"
