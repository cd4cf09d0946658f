"""The render functions of one browser session, and their input and output. No Streamlit calls."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from string.templatelib import Template
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from mnist_demo.array_types import Framing, ImageArray
from mnist_demo.errors import UserError
from mnist_demo.preprocessing.normalization import NormalizedImage
from mnist_demo.preprocessing.strokes import Stroke, preprocess_strokes
from mnist_demo.ui.components.charts import Columns
from mnist_demo.ui.components.drawing import StrokeRecords, decode_strokes
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.live.protocol import EncodedPatch, FrameRequest

type Patches = Mapping[str, Template | Markup | Columns]  # by slot name


@dataclass(frozen=True)
class LiveInput:
    """The input of a render function.

    Attributes:
        strokes: The drawing, including an unfinished stroke.
        is_pen_down: Whether the last stroke is unfinished.
        options: Values that the browser sets without a rerun, such as a clicked neuron's index.
    """

    strokes: StrokeRecords
    is_pen_down: bool = False
    options: Mapping[str, int] = field(default_factory=dict)
    _normalized_by_framing: dict[Framing, NormalizedImage] = field(default_factory=dict)

    @property
    def is_blank(self) -> bool:
        return all(stroke.is_eraser for stroke in self.strokes)

    def get_strokes(self) -> list[Stroke]:
        return decode_strokes(self.strokes)

    def preprocess_with_steps(self, framing: Framing) -> NormalizedImage:
        """Preprocess the drawing, once for all views. Raise UserError if it is unusable."""
        if framing not in self._normalized_by_framing:
            self._normalized_by_framing[framing] = preprocess_strokes(self.get_strokes(), framing)
        return self._normalized_by_framing[framing]

    def preprocess(self, framing: Framing) -> ImageArray | None:
        """Return the drawing as a 28x28 image, or None if it is blank or unusable."""
        try:
            return self.preprocess_with_steps(framing).image
        except UserError:
            return None


class RegisteredView(NamedTuple):
    render: Callable[[LiveInput], Patches]
    strokes: StrokeRecords  # the drawing at the last rerun, for a page without a canvas


@dataclass
class LiveSession:
    """The views that a session's script has registered, which the route renders in its threads.

    The browser names views but never supplies their arguments, so it can render only what its
    page shows.
    """

    token: str = field(default_factory=secrets.token_urlsafe)
    views: dict[str, RegisteredView] = field(default_factory=dict)  # by key
    options: Mapping[str, int] = field(default_factory=dict)  # from the last request

    def render_frame(self, request: FrameRequest) -> dict[str, dict[str, EncodedPatch]]:
        """Render the requested views, and return their patches in the form of the protocol."""
        self.options = request.options
        views = {key: self.views[key] for key in request.view_keys if key in self.views}
        if not views:
            return {}
        strokes = next(iter(views.values())).strokes if request.strokes is None else request.strokes
        live_input = LiveInput(strokes, request.is_pen_down, request.options)
        return {
            key: {name: _encode_patch(patch) for name, patch in view.render(live_input).items()}
            for key, view in views.items()
        }


def _encode_patch(patch: Template | Markup | Columns) -> EncodedPatch:
    if isinstance(patch, Mapping):
        columns = (np.asarray(values).tolist() for values in patch.values())
        return [dict(zip(patch, row, strict=True)) for row in zip(*columns, strict=True)]
    return str.__str__(format_html(t"{patch}"))  # msgspec does not encode subclasses of str
