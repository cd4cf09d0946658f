"""Draw on a canvas under Streamlit's AppTest."""

from itertools import count

import msgspec

from mnist_demo.ui.components.drawing import decode_strokes, encode_strokes

_stroke_ids = count(1)


def make_canvas_state(strokes):
    """Return the widget value with which a canvas adds `strokes` to its drawing."""
    records = msgspec.to_builtins(encode_strokes(strokes))
    update = {"strokes": [record | {"id": next(_stroke_ids)} for record in records]}
    return {"updates": dict.fromkeys(("digit", "number", "class"), update)}  # a canvas reads one


def round_strokes(strokes):
    """Return `strokes` as the session receives them."""
    return decode_strokes(encode_strokes(strokes))
