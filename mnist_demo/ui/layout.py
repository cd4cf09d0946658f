"""What surrounds every page: the stylesheet, the navigation, the URL and error handling."""

from pathlib import Path

import streamlit as st
from markupsafe import Markup

from mnist_demo.errors import UserError, format_error
from mnist_demo.ui.callbacks import disable_callback_interruption
from mnist_demo.ui.component_discovery import restrict_component_discovery
from mnist_demo.ui.components.colors import CORRECT_COLOR, INCORRECT_COLOR
from mnist_demo.ui.components.markup import show_stylesheet
from mnist_demo.ui.components.text import display_errors, escape_markdown
from mnist_demo.ui.model_renames import follow_model_renames
from mnist_demo.ui.query_params import load_state_from_url, save_state_to_url
from mnist_demo.ui.session_state import state

# The components' rules come last, so they override a page's rules of equal specificity.
_STYLESHEET_PATHS = sorted(
    Path(__file__).parent.rglob("*.page.css"),
    key=lambda path: (path.parent.name == "components", path),
)
_STYLESHEET = Markup(
    f":root {{ --correct-color: {CORRECT_COLOR}; --incorrect-color: {INCORRECT_COLOR}; }}"
    + "".join(path.read_text(encoding="utf-8") for path in _STYLESHEET_PATHS)
)

disable_callback_interruption()
restrict_component_discovery()


def run_current_page(pages: list[st.Page]) -> None:
    """Show the navigation for `pages` and run the one that the URL selects."""
    # Imported lazily, so that the server listens before SciPy has loaded.
    from mnist_demo.ui.components.canvas import enable_drawing_sync

    # Without an explicit icon, the browser fetches the page's Material icon from Google.
    st.set_page_config("mnist-demo", page_icon="✍️", layout="wide")
    page = st.navigation(pages, position="top")
    st.empty()  # an uncaught error in a fragment's callback replaces the page's first element
    show_stylesheet(_STYLESHEET)
    enable_drawing_sync()
    state.page_title = page.title
    follow_model_renames()
    load_state_from_url()
    if page.title != "Classroom":  # Classroom offers a lesson link to the previous page
        state.previous_page_title = page.title
    with display_errors():
        page.run()
    save_state_to_url()
    _enable_rerun_on_reconnect()


@st.fragment(run_every="1h")
def _enable_rerun_on_reconnect() -> None:
    """Register a timer, without which a browser does not rerun after the server restarts.

    The new server would then know none of the page's fragments, and ignore every event in them.
    """


def show_uncaught_error(error: Exception) -> bool:
    """Show a one-sentence message in place of a traceback, which Streamlit logs to the terminal."""
    if isinstance(error, UserError | OSError):
        st.error(escape_markdown(format_error(error)))
    else:
        st.error("Something went wrong here. Reload the page; the terminal has the details.")
    return True
