"""The session state fields of the canvas and the Draw page."""

from typing import TYPE_CHECKING

from mnist_demo.ui.session_state.field import Field

if TYPE_CHECKING:  # importing these at run time would slow down the server's start
    from mnist_demo.ui.components.drawing import Drawing, StrokeRecords
    from mnist_demo.ui.draw.photo_queue import Photo
    from mnist_demo.ui.live.session import LiveSession


class DrawFields:
    __slots__ = ()

    drawings: Field[dict[str, Drawing]] = Field({})  # by drawing name
    stroke_width = Field[int](18)
    is_eraser_active = Field[bool](False)
    live_session: Field[LiveSession | None] = Field(None)

    draw_mode = Field[str]("Digit")
    is_preprocessing_open = Field[bool](False)
    is_resize_only = Field[bool](False)
    is_label_popover_open = Field[bool](False)
    submitted_label = Field[int | None](None)
    last_submission: Field[tuple[StrokeRecords, int] | None] = Field(None)  # (strokes, label)
    is_camera_active = Field[bool](False)
    is_number_from_photo = Field[bool](False)
    photo: Field[Photo | None] = Field(None)
    photo_count = Field[int](0)
