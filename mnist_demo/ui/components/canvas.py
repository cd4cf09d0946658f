"""The drawing canvas and its toolbar. Drawings are in session state, so all pages share them."""

import logging
from pathlib import Path
from string.templatelib import Template
from typing import Any

import msgspec
import streamlit as st

from mnist_demo.array_types import Framing, ImageArray
from mnist_demo.datasets.synthetic.generation import generate_example_strokes
from mnist_demo.errors import UserError
from mnist_demo.preprocessing.strokes import CANVAS_SIZE, preprocess_strokes
from mnist_demo.ui.components.drawing import (
    BACKGROUND_COLOR,
    CANVAS_SCALE,
    FOREGROUND_COLOR,
    MAX_POINTS,
    Drawing,
    DrawingUpdate,
    encode_strokes,
    to_fabric_object,
)
from mnist_demo.ui.components.gallery import render_figure
from mnist_demo.ui.live.protocol import MAX_COORDINATE
from mnist_demo.ui.session_state import Field, state

logger = logging.getLogger(__name__)

WIDE_CANVAS_SIZE = (2 * CANVAS_SIZE, CANVAS_SIZE)
_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
SYNC_KEY = "drawing_sync"
_SYNC_SCRIPT = """export default ({ setStateValue }) => {
  window.sendDrawingUpdates = (updates) => setStateValue("updates", updates);
};"""


class _ComponentValue(msgspec.Struct):
    updates: dict[str, DrawingUpdate] | None = None  # by drawing name


def enable_drawing_sync() -> None:
    """Add the hidden widget that carries new strokes with the next rerun, whatever causes it.

    Call it outside all pages and fragments. Streamlit merges simultaneous widget changes into one
    rerun of the first fragment among them, which must be the fragment of the user's widget.
    """
    st.components.v2.component(SYNC_KEY, js=_SYNC_SCRIPT)(
        key=SYNC_KEY, on_updates_change=lambda: None
    )


def get_drawing(drawing_name: str = "digit") -> Drawing:
    """Return the drawing that all canvases with this `drawing_name` show.

    It includes the strokes that arrived with this rerun, so call it again in a callback.
    """
    drawing = state.drawings.setdefault(drawing_name, Drawing())
    for key in filter(None, (SYNC_KEY, drawing.canvas_key)):
        try:
            value = msgspec.convert(_get_component_field(key).get() or {}, _ComponentValue)
        except msgspec.ValidationError as error:
            logger.warning("Ignoring a malformed drawing: %s", error)
            continue
        if value.updates and (update := value.updates.get(drawing_name)):
            drawing.receive(update)
    return drawing


def clear_drawing(drawing_name: str = "digit") -> None:
    state.is_eraser_active = False  # a blank canvas has nothing to erase
    get_drawing(drawing_name).clear()


def preprocess_drawing(framing: Framing) -> ImageArray | None:
    """Return the shared drawing as a 28x28 image, or None if it is blank or unusable."""
    try:
        return preprocess_strokes(get_drawing().get_strokes(), framing).image
    except UserError:
        return None


def show_canvas(
    key: str,
    drawing_name: str = "digit",
    size: tuple[int, int] = (CANVAS_SIZE, CANVAS_SIZE),
    rerun_on_stroke: bool = True,
    rerun_on_clear: bool = True,
    is_erasing: bool = False,
) -> Drawing:
    """Show a canvas that fills its container's width. Call it inside a fragment.

    Args:
        key: The component's key, unique to each call site.
        drawing_name: The drawing to show and edit.
        size: The width and height in stroke coordinates.
        rerun_on_stroke: Whether the fragment reruns after each stroke. Live views and buttons do
            not need that: the session always has the whole drawing before a widget acts.
        rerun_on_clear: Whether the toolbar's Clear button always needs a rerun. Otherwise the
            browser clears its own strokes, which is immediate and costs the server nothing.
        is_erasing: Whether the pen paints the background color.
    """
    from streamlit_drawable_canvas import st_canvas  # importable only while a page is running

    state.drawings.setdefault(drawing_name, Drawing()).canvas_key = key
    drawing = get_drawing(drawing_name)
    if not _get_component_field(key).is_set():  # a newly mounted canvas, as after a page switch
        drawing.load(drawing.strokes)
    is_wide = size == WIDE_CANVAS_SIZE
    width_factor = (2 if is_erasing else 1) * (0.6 if is_wide else 1)
    brush_width = round(state.stroke_width * width_factor * CANVAS_SCALE)
    data = {
        "drawingName": drawing_name,
        "drawingId": drawing.id,
        "loadId": drawing.load_id,
        "strokes": msgspec.to_builtins(drawing.loaded_strokes),
        "lastStrokeId": drawing.last_loaded_stroke_id,
        "pen": {"width": brush_width / CANVAS_SCALE, "is_eraser": is_erasing},
        "size": size,
        "maxCoordinate": MAX_COORDINATE,
        "maxPointCount": MAX_POINTS,
        "rerunOnStroke": rerun_on_stroke,
        "rerunOnClear": rerun_on_clear,
    }
    objects = [to_fabric_object(stroke) for stroke in drawing.loaded_strokes]
    with st.container(key=f"{'wide' if is_wide else 'square'}_canvas_frame_{key}"):
        st_canvas(
            stroke_width=brush_width,
            stroke_color=BACKGROUND_COLOR if is_erasing else FOREGROUND_COLOR,
            background_color=BACKGROUND_COLOR,
            width=round(size[0] * CANVAS_SCALE),
            height=round(size[1] * CANVAS_SCALE),
            initial_drawing={"objects": objects, "nonce": drawing.load_id},
            update_streamlit=False,  # canvas.js reports the strokes
            key=f"{key}_surface",
        )
        st.components.v2.component("stroke_recorder", js=_SCRIPT)(
            data=data,
            key=key,
            default={"updates": None},
            on_updates_change=lambda: None,
        )
    return drawing


def render_canvas_placeholder(image: ImageArray | None) -> Template:
    """Render `image` over a blank canvas, in a container keyed "canvas_with_placeholder"."""
    figure = "" if image is None else render_figure(image, "Draw your own here")
    return t'<div class="canvas-placeholder">{figure}</div>'


def show_canvas_toolbar(framing: Framing | None, drawing_name: str = "digit") -> None:
    """Show the Clear and Undo buttons, and optionally an example button.

    Args:
        framing: The kind of example to generate, or None for no example button.
        drawing_name: The drawing that the buttons edit.
    """

    def load_example(framing: Framing) -> None:
        clear_drawing(drawing_name)
        strokes = generate_example_strokes(framing, is_multi_digit=drawing_name == "number")
        get_drawing(drawing_name).load(encode_strokes(strokes, is_example=True))

    with st.container(horizontal=True, gap="xsmall", key=f"canvas_toolbar_{drawing_name}"):
        st.button(
            "Clear",
            key="clear_canvas",
            on_click=clear_drawing,
            args=(drawing_name,),
            type="primary",
            width="stretch",
        )
        st.button("Undo", on_click=lambda: get_drawing(drawing_name).undo(), width="stretch")
        if framing:
            st.button("Try an example", on_click=load_example, args=(framing,), width="stretch")


def _get_component_field(key: str) -> Field[dict[str, Any] | None]:
    return Field(None, key)
