"""What every page relies on: renamed models, tabs in links, and actions that happen once."""

import pytest
from streamlit.testing.v1 import AppTest

from mnist_demo.runs.management import rename_model
from mnist_demo.ui.components import actions
from tests.helpers.factories import copy_model

pytestmark = pytest.mark.slow


def test_renamed_model_is_followed_by_fields_and_links(open_app):
    copy_model("softmax", "mine")
    app = open_app(query={"model": "mine", "models": "mlp,mine", "from": "mine"})
    rename_model("mine", "renamed")
    old_link_app = open_app(query={"model": "mine"})
    assert old_link_app.session_state["model_name"] == "renamed" and not old_link_app.toast
    copy_model("softmax", "mine")  # another model reuses the name
    app.run()
    assert app.selectbox(key="model_name_selector").value == "renamed" and not app.toast
    assert app.session_state["compared_model_names"] == ["mlp", "renamed"]
    assert app.session_state["parent_model_name"] == "renamed"


def test_tab_parameter_opens_tab_and_survives_page_switch(open_app):
    app = open_app("dataset", query={"tab": "classes"})
    assert app.session_state["dataset_tab"] == "Classes" and not app.toast
    assert "tab" not in app.switch_page("pages/draw.py").run().query_params
    app.switch_page("pages/dataset.py").run()
    assert app.session_state["dataset_tab"] == "Classes" and "tab" in app.query_params


def show_counter():
    import streamlit as st

    from mnist_demo.errors import UserError
    from mnist_demo.ui.components.actions import show_action_button

    def increment():
        if st.session_state.get("is_failing"):
            raise UserError("It failed.")
        st.session_state.count = st.session_state.get("count", 0) + 1

    show_action_button("Add", increment, key="add")


def test_action_button_ignores_double_click_and_allows_retry_after_error(monkeypatch):
    monkeypatch.setattr(actions, "DOUBLE_CLICK_SECONDS", 3600)
    app = AppTest.from_function(show_counter, default_timeout=60).run()
    app.session_state["is_failing"] = True
    assert app.button[0].click().run().toast[0].value == "It failed."
    app.session_state["is_failing"] = False
    app.button(key="add-0").click().run()
    app.button(key="add-1").click().run()
    assert app.session_state["count"] == 1


def show_interrupted_button():
    import streamlit as st
    from streamlit.runtime.scriptrunner import RerunData, get_script_run_ctx

    from mnist_demo.ui.callbacks import disable_callback_interruption

    def receive_request_then_write():
        get_script_run_ctx().script_requests.request_rerun(RerunData())
        st.session_state.has_finished = True

    disable_callback_interruption()
    st.button("Run", on_click=receive_request_then_write)


def test_callback_finishes_although_another_request_arrives():
    app = AppTest.from_function(show_interrupted_button, default_timeout=60).run()
    assert app.button[0].click().run().session_state["has_finished"]
