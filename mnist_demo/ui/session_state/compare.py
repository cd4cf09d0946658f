"""The session state fields of the Compare page."""

from mnist_demo.models.model_card import ModelCard
from mnist_demo.ui.session_state.field import Field


class CompareFields:
    __slots__ = ()

    compare_tab = Field[str | None](None)
    compared_model_names = Field[list[str] | None](None)  # None: the default selection
    compared_models_selector = Field[list[str]]([])
    is_leaderboard_complete = Field[bool](False)
    first_model_name = Field[str]("")
    second_model_name = Field[str]("")
    inspected_model_name = Field[str]("")
    selected_matrix_cells = Field[dict[str, tuple[int, int] | None]]({})  # by dataset name
    selected_example_index = Field[int | None](None)
    history_metric = Field[str]("accuracy")
    history_x_axis = Field[str]("step")
    is_model_upload_open = Field[bool](False)
    uploaded_model_card = Field[ModelCard | None](None)

    def get_distortion_field(self, name: str, default: float = 0.0) -> Field[float]:
        """Return the field of the Compare page's slider for the distortion `name`."""
        return Field(default, key=f"distortion_{name}")
