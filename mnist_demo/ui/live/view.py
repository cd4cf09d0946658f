"""Show a live view on a page: register its render function, and place its slots."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple, cast

import streamlit as st

from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import is_model_registered
from mnist_demo.ui.components.canvas import get_drawing
from mnist_demo.ui.components.charts import Columns, show_chart
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.live.protocol import LIVE_PATH
from mnist_demo.ui.live.route import live_sessions
from mnist_demo.ui.live.session import LiveInput, LiveSession, Patches, RegisteredView
from mnist_demo.ui.session_state import state
from mnist_demo.ui.urls import get_browser_path

__all__ = [
    "LiveInput",
    "LiveView",
    "Patches",
    "check_models_registered",
    "get_live_options",
    "start_live_view",
]

_SCRIPT = Path(__file__).with_name("live.js").read_text(encoding="utf-8")


class LiveView(NamedTuple):
    """A view's first rendering. Each method shows one slot, which later frames update."""

    patches: Patches
    key: str = "static"  # no frame updates a view that `start_live_view` did not create

    def show_html(self, slot_name: str) -> None:
        patch = self.patches[slot_name]
        show_html(t'<div data-live-view="{self.key}" data-live-slot="{slot_name}">{patch}</div>')

    def show_chart(
        self, slot_name: str, spec: str, description: str, height: int | Literal["stretch"]
    ) -> None:
        """Show a chart whose data is the slot's patch. The arguments are those of `show_chart`."""
        with st.container(key=f"live_chart_{self.key}_{slot_name}", height="stretch"):
            show_chart(spec, cast(Columns, self.patches[slot_name]), description, height=height)


def start_live_view[*Arguments](
    key: str,
    render: Callable[[LiveInput, *Arguments], Patches],
    *arguments: *Arguments,
    drawing_name: str = "digit",
) -> LiveView:
    """Call `render` now, and again for each frame while the user draws.

    Args:
        key: Identifies the view in the page.
        render: Returns the content of each slot. It also runs outside the page's script, so it
            cannot use Streamlit or the session state. While the pen is down it may omit slots,
            which keep their content, or raise UserError, which skips the frame.
        arguments: Passed to `render` after the input.
        drawing_name: The drawing that the view follows.

    Example:
        def render_count(live_input: LiveInput, noun: str) -> Patches:
            return {"count": t"<p>{len(live_input.strokes)} {noun}</p>"}

        show_canvas("canvas", rerun_on_stroke=False)
        start_live_view("counter", render_count, "strokes").show_html("count")
    """
    session, strokes = _get_live_session(), get_drawing(drawing_name).strokes
    patches = render(LiveInput(strokes, options=session.options), *arguments)
    session.views[key] = RegisteredView(lambda live_input: render(live_input, *arguments), strokes)
    data = {
        "path": get_browser_path(LIVE_PATH),
        "token": session.token,
        "viewKey": key,
        "drawingName": drawing_name,
        "slotNames": list(patches),
        "nonce": secrets.token_hex(4),  # the script is called only if its data has changed
    }
    st.components.v2.component("live_view", js=_SCRIPT)(data=data, key=f"live_view_{key}")
    return LiveView(patches, key)


def get_live_options() -> Mapping[str, int]:
    """Return the options that the browser sent with its last frame request."""
    return _get_live_session().options


def check_models_registered(model_cards: Iterable[ModelCard]) -> None:
    """Raise UserError if a model no longer exists. In a render function, that reruns the page."""
    for model_card in model_cards:
        if not is_model_registered(model_card):
            raise UserError(f"The model {model_card.name!r} has been deleted or renamed.")


def _get_live_session() -> LiveSession:
    if state.live_session is None:
        state.live_session = LiveSession()
        live_sessions[state.live_session.token] = state.live_session
    return state.live_session
