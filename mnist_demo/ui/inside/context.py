"""What every tab inspects: a model, and the one image that is the page's input at this moment."""

from collections.abc import Callable
from string.templatelib import Template
from typing import NamedTuple

from markupsafe import Markup

from mnist_demo.analysis.network import Layer, to_network_input
from mnist_demo.analysis.network_loading import load_network
from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.errors import UserError
from mnist_demo.models.architecture import LOGITS_LAYER
from mnist_demo.models.model import Model
from mnist_demo.ui.components.canvas import get_drawing
from mnist_demo.ui.components.drawing import StrokeRecords
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.live.view import LiveInput, Patches, start_live_view
from mnist_demo.ui.session_state import SelectedImage


class InspectionContext(NamedTuple):
    """A model, one input image and the activations that the image produces."""

    model: Model
    image: ImageArray
    activations: dict[str, FloatArray]  # by layer name, without the batch axis
    live_input: LiveInput

    @property
    def logits(self) -> FloatArray:
        return self.activations[LOGITS_LAYER]

    def get_layer(self, layer_index: int) -> Layer | None:
        """Return the operations of a layer of the model card, or None if they are unknown."""
        return load_network(self.model).layers.get(self.model.model_card.layers[layer_index].name)

    def get_layer_inputs(self, layer_index: int) -> FloatArray:
        """Return the input of a layer, as a batch of one."""
        if layer_index == 0:
            return to_network_input(self.image)
        return self.activations[self.model.model_card.layers[layer_index - 1].name][None]

    def get_option(self, name: str, count: int, default: int) -> int:
        """Return an index that the browser has set, or `default` unless it is below `count`."""
        index = self.live_input.options.get(name, -1)
        return index if 0 <= index < count else default


class InputSource(NamedTuple):
    """Decides which image is inspected. Live views use it too, so it holds no session state."""

    model: Model
    dataset: Dataset | None  # the model's training dataset; None if it is missing or unreadable
    strokes: StrokeRecords  # the drawing at this rerun
    selected_image: SelectedImage | None  # inspected until the drawing changes
    example_image: SelectedImage  # inspected while the canvas is blank

    def get_dataset_image(self, live_input: LiveInput) -> SelectedImage | None:
        """Return the image that is inspected in place of the drawing, if any."""
        if self.selected_image and live_input.strokes == self.strokes:
            return self.selected_image
        return self.example_image if live_input.is_blank else None

    def get_input(self, live_input: LiveInput) -> SelectedImage:
        """Return the inspected image. Raise UserError if the drawing is unusable, as a dot is."""
        return self.get_dataset_image(live_input) or SelectedImage(
            live_input.preprocess_with_steps(self.model.model_card.framing).image, "Your drawing"
        )

    def create_context(self, live_input: LiveInput) -> InspectionContext:
        """Run the model on the inspected image. Raise UserError as `get_input` does."""
        image = self.get_input(live_input).pixels
        outputs = self.model.compute_activations(image[None])
        activations = {layer_name: batch[0] for layer_name, batch in outputs.items()}
        return InspectionContext(self.model, image, activations, live_input)


def show_live_panel[*Arguments](
    source: InputSource,
    render: Callable[[InspectionContext, *Arguments], Template | Markup],
    *arguments: *Arguments,
) -> None:
    """Show `render(context, *arguments)`, and update it while the user draws or clicks."""

    def render_patches(live_input: LiveInput) -> Patches:
        try:
            context = source.create_context(live_input)
        except UserError as error:
            # The start of a stroke is always a dot, which must not flash a message.
            return {} if live_input.is_pen_down else {slot_name: _render_empty_panel(error)}
        return {slot_name: render(context, *arguments)}

    # Named after the renderer, so that a frame for one tab is never painted into another.
    slot_name = render.__name__
    start_live_view(slot_name, render_patches).show_html(slot_name)


def get_static_context(source: InputSource) -> InspectionContext | None:
    """Return the context for a tab that updates at pen-up, or show why there is none."""
    try:
        return source.create_context(LiveInput(get_drawing().strokes))
    except UserError as error:
        show_html(_render_empty_panel(error))
        return None


def _render_empty_panel(error: UserError) -> Template:
    return t'<div class="dark-panel empty-panel">{error}</div>'
