"""The session's copy of a drawing, and the conversions between the forms of a stroke."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from mnist_demo.errors import UserError
from mnist_demo.preprocessing.strokes import Stroke
from mnist_demo.ui.live.protocol import StrokeRecord

FOREGROUND_COLOR = "#ffffff"
BACKGROUND_COLOR = "#000000"  # an eraser stroke has this color
CANVAS_SCALE = 1.5  # browser pixels per stroke coordinate, so that a projected canvas is sharp
MAX_STROKES = 500
MAX_POINTS = 40_000

type StrokeRecords = tuple[StrokeRecord, ...]


class DrawingUpdate(msgspec.Struct):
    """The canvas's widget value. Streamlit repeats it with every rerun, so it is idempotent."""

    strokes: StrokeRecords  # all that the user has drawn since the last load or clear
    drawing_id: str | None = None  # after a restart, the first value is for a lost drawing
    stale_load_id: str | None = None  # a load that erased some of `strokes` from the screen
    clear_id: int = 0  # of the last Clear that the browser handled, in the sequence of stroke ids
    cleared_strokes: StrokeRecords = ()


@dataclass
class Drawing:
    """The strokes on a canvas. The browser appends and clears; every other edit is a load."""

    id: str = field(default_factory=lambda: secrets.token_hex(4))
    strokes: StrokeRecords = ()
    last_stroke_id: int = 0  # the highest that the browser has sent
    cleared_strokes: StrokeRecords = ()  # so that Undo reverts Clear
    canvas_key: str = ""  # the canvas that last showed the drawing

    # What the last load sent to the browser.
    load_id: str = field(default_factory=lambda: secrets.token_hex(4))
    loaded_strokes: StrokeRecords = ()
    last_loaded_stroke_id: int = 0

    def load(self, strokes: StrokeRecords) -> None:
        """Replace the content. Only this method makes the canvas repaint."""
        self.strokes = self.loaded_strokes = strokes
        self.load_id, self.last_loaded_stroke_id = secrets.token_hex(4), self.last_stroke_id

    def receive(self, update: DrawingUpdate) -> None:
        """Append the strokes of `update` that have not been received before."""
        if update.drawing_id not in (None, self.id):
            return
        if update.clear_id > self.last_stroke_id:
            self.strokes, self.cleared_strokes = (), update.cleared_strokes
            self.last_stroke_id = update.clear_id
        new_strokes = tuple(stroke for stroke in update.strokes if stroke.id > self.last_stroke_id)
        if new_strokes:
            self.last_stroke_id = max(stroke.id for stroke in new_strokes)
            if _count_points(self.strokes) <= MAX_POINTS:  # bounds the session's memory
                self.strokes += new_strokes
        if update.stale_load_id == self.load_id:
            self.load(self.strokes)

    def clear(self) -> None:
        self.cleared_strokes = self.strokes or self.cleared_strokes
        self.load(())

    def undo(self) -> None:
        """Remove the last stroke or, on a blank canvas, restore the cleared drawing."""
        self.load(self.strokes[:-1] if self.strokes else self.cleared_strokes)
        self.cleared_strokes = ()

    def get_strokes(self) -> list[Stroke]:
        return decode_strokes(self.strokes)


def decode_strokes(records: StrokeRecords) -> list[Stroke]:
    """Convert `records` for preprocessing. Raise UserError if the drawing exceeds a limit."""
    _check_count("strokes", len(records), MAX_STROKES)
    _check_count("points", _count_points(records), MAX_POINTS)
    return [
        Stroke(np.array(record.points, np.float32), record.width, record.is_eraser)
        for record in records
    ]


def encode_strokes(strokes: Iterable[Stroke], is_example: bool = False) -> StrokeRecords:
    """Return a record for each stroke, with coordinates rounded to 0.1 as a browser's are."""
    return tuple(
        StrokeRecord(
            tuple((round(x, 1), round(y, 1)) for x, y in stroke.points.tolist()),
            float(stroke.width),
            stroke.is_eraser,
            is_example,
        )
        for stroke in strokes
    )


def to_fabric_object(record: StrokeRecord) -> dict[str, Any]:
    """Return the Fabric.js path object with which the canvas paints `record`."""
    return {
        "type": "Path",
        "path": [
            ["L" if index else "M", round(x * CANVAS_SCALE, 1), round(y * CANVAS_SCALE, 1)]
            for index, (x, y) in enumerate(record.points)
        ],
        "stroke": BACKGROUND_COLOR if record.is_eraser else FOREGROUND_COLOR,
        "strokeWidth": record.width * CANVAS_SCALE,
        "strokeLineCap": "round",
        "strokeLineJoin": "round",
        "fill": None,
    }


def _count_points(records: StrokeRecords) -> int:
    return sum(len(record.points) for record in records)


def _check_count(noun: str, count: int, max_count: int) -> None:
    if count > max_count:
        raise UserError(
            f"The drawing has {count:,} {noun} and the limit is {max_count:,}: "
            "clear it and start again."
        )
