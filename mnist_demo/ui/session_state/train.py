"""The session state fields of the Train page."""

from typing import Any, NamedTuple

from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import Recipe
from mnist_demo.ui.session_state.field import Field


class InvalidSetting(NamedTuple):
    """An entered value that `Recipe` rejects. It blocks the run until it is corrected."""

    value: Any
    error_message: str


class TrainFields:
    __slots__ = ()

    preset_name = Field[str]("fast-cnn")
    recipe = Field[Recipe](PRESETS[preset_name.default].recipe)
    invalid_settings = Field[dict[str, InvalidSetting]]({})  # by setting name
    submission_error = Field[str]("")  # why the latest click on Train queued no run
    parent_model_name = Field[str]("")
    extra_dataset_names = Field[list[str]]([])
    new_model_name = Field[str]("")
    is_slow_motion = Field[bool](False)
    is_settings_open = Field[bool](False)
    are_all_settings_shown = Field[bool](False)
    widget_bindings = Field[dict[str, tuple[int, Any]]]({})  # the version and value, by name

    selected_run_id = Field[str | None](None)  # a run or model id; None: select automatically
    last_run_id = Field[str]("")
    form_signature = Field[tuple[object, ...] | None](None)  # when the selection was last checked
    is_form_edited = Field[bool](False)
    overlay_model_names = Field[list[str]]([])
    curve_smoothing = Field[float](0.0)
    is_loss_log_scale = Field[bool](False)
    is_step_log_scale = Field[bool](False)

    joined_challenge_id = Field[str]("")  # the latest challenge that this session has displayed
    is_teacher_competing = Field[bool](False)
