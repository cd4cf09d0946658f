"""The session state fields of the Inside page."""

from typing import TYPE_CHECKING, NamedTuple

from mnist_demo.analysis import DEFAULT_MAX_PERTURBATION
from mnist_demo.ui.session_state.field import Field
from mnist_demo.ui.session_state.shared import SelectedImage

if TYPE_CHECKING:  # importing these at run time would slow down the server's start
    from mnist_demo.analysis.network import Network
    from mnist_demo.ui.components.drawing import StrokeRecords


class PrivateCopy(NamedTuple):
    """The network that one user trains on the Learn tab."""

    model_id: str
    is_trained: bool  # whether it started from the model's weights or from random ones
    initial_network: Network
    network: Network
    step_count: int = 0


class InsideFields:
    __slots__ = ()

    inside_tab = Field[str | None](None)
    last_inspected_input: Field[tuple[SelectedImage | None, StrokeRecords]] = Field((None, ()))
    temperature = Field[float](1)
    is_attack_from_blank = Field[bool](False)
    attack_strength = Field[int](DEFAULT_MAX_PERTURBATION)
    is_copy_trained = Field[bool](False)
    step_learning_rate = Field[float](0.05)
    pending_step_count = Field[int](0)
    private_copy = Field[PrivateCopy | None](None)
