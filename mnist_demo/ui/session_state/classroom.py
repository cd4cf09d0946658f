"""The session state fields of the Classroom page."""

import math
from dataclasses import dataclass

from markupsafe import Markup

from mnist_demo.ui.session_state.field import Field


@dataclass
class RoundProgress:
    """What a session knows about one kind of round, beyond the drawings in the database."""

    class_id: str = ""
    requested_digit: int | None = None  # changes only on Send, so never during a drawing
    feedback: Markup | None = None
    last_send_time: float = -math.inf
    dismissed_result_count: int = 0  # the drawing count at which a round's result was dismissed


class ClassroomFields:
    __slots__ = ()

    classroom_view = Field[str | None](None)
    network_address = Field[str | None](None)
    round_progress: Field[dict[str, RoundProgress]] = Field({})  # by the kind of round
    selected_drawing_id = Field[int | None](None)
    is_reviewing_flagged = Field[bool](False)
    is_misclassified_only = Field[bool](False)
    is_own_only = Field[bool](False)
    selected_attempt_id = Field[int | None](None)
    is_reviewing_attempts = Field[bool](False)
    fine_tuning_run_id = Field[str]("")
