import pytest
import streamlit as st

from mnist_demo.ui.session_state import SessionState, create_widget_field, state


@pytest.fixture(autouse=True)
def storage(monkeypatch):
    monkeypatch.setattr(st, "session_state", {})
    return st.session_state


def test_unset_field_returns_default_without_storing_it(storage):
    assert state.model_name == "handwriting"
    assert storage == {}


def test_field_is_stored_under_its_name_and_reset_by_del(storage):
    state.model_name = "mlp"
    assert storage == {SessionState.model_name.key: "mlp"} == {"model_name": "mlp"}
    del state.model_name
    assert state.model_name == "handwriting"


def test_mutable_default_is_not_shared_between_sessions(storage):
    state.shown_warnings.add("warning")
    assert state.shown_warnings == {"warning"}
    storage.clear()
    assert state.shown_warnings == set()


def test_assignment_to_unknown_field_raises():
    with pytest.raises(AttributeError):
        state.modle_name = "mlp"


def test_create_widget_field_reads_later_changes(storage):
    widget = create_widget_field("label_1", 3)
    assert storage[widget.key] == 3
    storage[widget.key] = 4
    assert widget.get() == 4
