import numpy as np
import pytest

from mnist_demo.datasets.synthetic.generation import generate_example_strokes
from mnist_demo.errors import UserError
from mnist_demo.preprocessing.strokes import Stroke
from mnist_demo.ui.components.drawing import (
    MAX_POINTS,
    MAX_STROKES,
    Drawing,
    DrawingUpdate,
    decode_strokes,
    encode_strokes,
)
from mnist_demo.ui.live.protocol import StrokeRecord


def make_records(*stroke_ids, point_count=2):
    return tuple(StrokeRecord(((1, 2),) * point_count, 18, id=value) for value in stroke_ids)


@pytest.mark.parametrize(
    "framing, is_multi_digit", [("digit", False), ("digit", True), ("object", False)]
)
def test_decode_strokes_inverts_encode_strokes(framing, is_multi_digit):
    eraser_stroke = Stroke(np.array([(1, 2), (3, 4)], np.float32), 18, is_eraser=True)
    strokes = [*generate_example_strokes(framing, is_multi_digit=is_multi_digit), eraser_stroke]
    for expected, actual in zip(strokes, decode_strokes(encode_strokes(strokes)), strict=True):
        assert actual.points == pytest.approx(expected.points, abs=0.051)
        assert (actual.width, actual.is_eraser) == (expected.width, expected.is_eraser)


@pytest.mark.parametrize(
    "records", [make_records(*range(MAX_STROKES + 1)), make_records(1, point_count=MAX_POINTS + 1)]
)
def test_decode_strokes_rejects_oversized_drawing(records):
    with pytest.raises(UserError, match=r"the limit is .*clear it"):
        decode_strokes(records)


def test_repeated_update_does_not_restore_cleared_strokes():
    drawing = Drawing()
    drawing.receive(DrawingUpdate(make_records(1, 2)))
    drawing.clear()
    drawing.receive(DrawingUpdate(make_records(1, 2)))
    assert drawing.strokes == ()
    drawing.receive(DrawingUpdate(make_records(1, 2, 3)))  # drawn before the browser saw Clear
    assert drawing.strokes == make_records(3)


def test_clear_in_the_browser_applies_once_and_can_be_undone():
    drawing = Drawing()
    drawing.receive(DrawingUpdate(make_records(1)))
    update = DrawingUpdate((), clear_id=3, cleared_strokes=make_records(1, 2))
    drawing.receive(update)
    assert drawing.strokes == ()
    drawing.undo()
    drawing.receive(update)
    assert drawing.strokes == make_records(1, 2)


def test_stale_load_is_repeated_once_with_the_new_strokes():
    drawing = Drawing()
    update = DrawingUpdate(make_records(1), drawing.id, stale_load_id=drawing.load_id)
    drawing.receive(update)
    load_id = drawing.load_id
    drawing.receive(update)
    assert (drawing.loaded_strokes, drawing.load_id) == (make_records(1), load_id)


def test_update_for_a_lost_drawing_is_ignored():
    drawing = Drawing()
    drawing.receive(DrawingUpdate(make_records(1), drawing_id=Drawing().id))
    assert drawing.strokes == ()


def test_drawing_stops_growing_past_the_point_limit():
    drawing = Drawing()
    for stroke_id in (1, 2, 3):
        drawing.receive(DrawingUpdate(make_records(stroke_id, point_count=MAX_POINTS)))
    assert len(drawing.strokes) == 2
