"""Interact with the app under Streamlit's AppTest."""

from tests.helpers.canvas import make_canvas_state as make_canvas_state


def set_state(app, **state):
    """Assign session state fields or widget values by key, without rerunning the app."""
    for key, value in state.items():
        app.session_state[key] = value


def click_button(app, label):
    """Click the first button with `label`, rerun the app and return it."""
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception
    return app


def select_tab(app, tab_name, state_name):
    """Set the tab field `state_name` to `tab_name`, rerun the app and return it."""
    app.session_state[state_name] = tab_name
    app.run()
    assert not app.exception and not app.error
    return app


def get_page_text(app):
    """Return the page's HTML, captions and Markdown as one string."""
    texts = [element.value for element in (*app.caption, *app.markdown)]
    return " ".join(_list_html_bodies(app) + texts)


def get_page_html(app):
    """Return the page's HTML elements, except style sheets, as one string."""
    return "".join(_list_html_bodies(app))


def _list_html_bodies(app):
    return [element.proto.body for element in app.get("html") if "<style" not in element.proto.body]
