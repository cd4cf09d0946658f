"""The session state fields of the Dataset page."""

from typing import TYPE_CHECKING, Literal

from mnist_demo.ui.session_state.field import Field

if TYPE_CHECKING:  # importing these at run time would slow down the server's start
    from mnist_demo.datasets.importers.pipeline import ImportPreview


class DatasetFields:
    __slots__ = ()

    dataset_tab = Field[str | None](None)
    split_name = Field[str]("train")
    has_selected_split = Field[bool](False)
    class_filter = Field[str | None](None)
    prediction_filter = Field[str | None](None)
    shuffle_seed = Field[int](0)  # 0: not shuffled
    image_index_input = Field[int | None](None)
    requested_image_index = Field[int | None](None)
    browser_query = Field[tuple[object, ...] | None](None)  # what browser_position refers to
    browser_position = Field[int](0)
    embedding_source = Field[str | None](None)
    embedding_position = Field[int](0)  # of the selected point in the projection
    dataset_dialog = Field[Literal["upload", "delete"] | None](None)
    dataset_preview: Field[tuple[object, ImportPreview] | None] = Field(None)  # with its cache key
