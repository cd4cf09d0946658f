"""The session state fields of all pages."""

from typing import Literal, NamedTuple

from mnist_demo.array_types import ImageArray
from mnist_demo.classroom.authentication import User
from mnist_demo.models.registry import DEFAULT_MODEL_NAME
from mnist_demo.ui.session_state.field import Field

type ViewMode = Literal["full", "simple"]


class SelectedImage(NamedTuple):
    """A 28x28 image selected for inspection on the Inside page."""

    pixels: ImageArray
    caption: str


class SharedFields:
    __slots__ = ()

    user = Field[User | None](None)  # read it through get_user()
    model_name = Field[str](DEFAULT_MODEL_NAME)
    dataset_name = Field[str]("mnist")
    view_mode = Field[ViewMode]("full")
    selected_image = Field[SelectedImage | None](None)  # None: Inside inspects the drawing
    page_title = Field[str]("")
    previous_page_title = Field[str]("Classroom")
    tab_slugs = Field[dict[str, str]]({})  # by page title; "" for a page's first tab
    model_ids = Field[dict[str, str]]({})  # by name, as of the session's previous run
    shown_warnings = Field[set[str]](set())
