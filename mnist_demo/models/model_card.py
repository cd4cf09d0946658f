"""The model card: a model's architecture, training data and accuracy, stored as card.json."""

from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta, Struct, field

from mnist_demo.array_types import Framing
from mnist_demo.models.architecture import LayerSpec, count_parameters
from mnist_demo.models.recipe import OMITTED_SETTING_DEFAULTS, Recipe
from mnist_demo.utils.storage import read_record, write_record

MODEL_CARD_FILE = "card.json"


class DatasetUsage(Struct, frozen=True, forbid_unknown_fields=True):
    """A dataset that a model was trained on."""

    name: str
    id: str
    credit: str
    image_count: int = field(name="count")  # training images used from this dataset


class ModelCard(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A model's metadata. Field order and `field(name=...)` define the stored format."""

    name: str  # the directory name; not stored, so that renaming a model rewrites no file
    id: str  # never reused, so it is safe as a cache key
    created_at: str = field(name="created")  # ISO 8601, UTC
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    framing: Framing
    # The first dataset provides the validation and test splits.
    datasets: Annotated[list[DatasetUsage], Meta(min_length=1)] = field(name="data")
    layers: Annotated[list[LayerSpec], Meta(min_length=1)]
    test_accuracy: float
    validation_accuracy: float
    color_index: int = field(name="colour")  # an index into the UI's palette
    preset_name: str = field(name="preset", default="")
    recipe: Recipe | None = None  # None for an imported model
    step_count: int = field(name="steps", default=0)
    train_seconds: float = 0.0
    parent_name: str = field(name="parent", default="")  # the model it was fine-tuned from
    owner_id: str = field(name="owner", default="")  # a student's ID; empty for the teacher
    display_name: str = field(name="nickname", default="")
    note: str = ""
    # False if the model was imported without Keras layers, as from ONNX.
    is_trainable: bool = field(name="trainable", default=True)

    OMITTED_DEFAULTS: ClassVar = {"trainable": True, **OMITTED_SETTING_DEFAULTS}

    @property
    def title(self) -> str:
        """The name that the pages display."""
        return self.display_name or self.name

    @property
    def parameter_count(self) -> int:
        return count_parameters(self.layers)


def write_model_card(model_card: ModelCard, directory: Path) -> None:
    write_record(directory / MODEL_CARD_FILE, model_card, exclude=["name"])


def read_model_card(directory: Path) -> ModelCard:
    """Read the model card in `directory`, raising `UserError` if it is missing or invalid."""
    return read_record(
        directory / MODEL_CARD_FILE,
        ModelCard,
        f"The model {directory.name!r}",
        overrides={"name": directory.name},
    )
