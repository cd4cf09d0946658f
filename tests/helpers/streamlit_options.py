"""Override Streamlit's configuration in the test process."""

import streamlit as st

DEFAULT_OPTIONS = {"server.address": "localhost", "server.port": 8501}


def configure_server(monkeypatch, settings):
    """Apply `settings`, whose keys are environment variables or dotted Streamlit options."""
    options, get_option = DEFAULT_OPTIONS | settings, st.get_option
    monkeypatch.setattr(st, "get_option", lambda name: options.get(name, get_option(name)))
    for name, value in settings.items():
        if "." not in name:
            monkeypatch.setenv(name, value)
