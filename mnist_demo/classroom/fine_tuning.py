"""Fine-tune a model on the class's drawings, and compare its accuracy before and after."""

from typing import NamedTuple

from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.evaluation import (
    ModelScore,
    evaluate_on_drawings,
    get_training_class_ids,
    is_digit_model,
)
from mnist_demo.classroom.run_permissions import start_run
from mnist_demo.datasets.classroom import (
    CLASSROOM_DATASET_NAME,
    HoldoutSet,
    select_holdout_set,
)
from mnist_demo.datasets.drawing_database import ClassroomSnapshot
from mnist_demo.datasets.registry import list_datasets
from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import list_model_cards
from mnist_demo.runs.config import RunConfig, inherit_architecture
from mnist_demo.runs.queue import list_active_runs, list_reserved_model_names
from mnist_demo.runs.run import Run
from mnist_demo.utils.storage import MAX_NAME_LENGTH, make_valid_name

# Without augmentation (`distortion`), a model quickly overfits a few hundred drawings.
LESSON_RECIPE = Recipe(
    learning_rate=0.003, schedule="cosine", batch_size=64, steps=800, distortion=0.5
)


class FineTuningResult(NamedTuple):
    """The scores of a parent model and its fine-tuned model on the same holdout set."""

    before: ModelScore
    after: ModelScore
    holdout_set: HoldoutSet


def can_fine_tune(model_card: ModelCard) -> bool:
    """Return whether this is a trainable digit model that has not seen any class's drawings.

    A model trained on an earlier class may have seen the handwriting of the current test writers.
    """
    is_new_to_classes = not get_training_class_ids(model_card)
    return model_card.is_trainable and is_digit_model(model_card) and is_new_to_classes


def build_fine_tuning_config(parent_card: ModelCard) -> RunConfig:
    """Configure a run on the class's drawings plus the parent's own datasets.

    Including the parent's datasets prevents catastrophic forgetting.
    """
    if not can_fine_tune(parent_card):
        raise UserError(
            f"The model {parent_card.name!r} cannot be fine-tuned: choose a Keras digit model "
            "that has not been trained on a class's drawings."
        )
    datasets, _ = list_datasets()
    names_by_id = {dataset.id: dataset.name for dataset in datasets}
    parent_dataset_names = [
        names_by_id[usage.id] for usage in parent_card.datasets if usage.id in names_by_id
    ] or ["mnist"]

    name_stem = f"{parent_card.name[: MAX_NAME_LENGTH - 12]}-taught"
    return RunConfig(
        preset_name=parent_card.preset_name,
        recipe=_build_lesson_recipe(parent_card),
        dataset_names=(*parent_dataset_names, CLASSROOM_DATASET_NAME),
        model_name=make_valid_name(name_stem, list_reserved_model_names()),
        parent_name=parent_card.name,
    )


def start_fine_tuning(user: User, parent_card: ModelCard) -> Run:
    """Queue the lesson's fine-tuning run, or return it if it is already active. Teacher only."""
    user.require_teacher("teach a model the class's handwriting")
    active_run = find_active_fine_tuning_run(parent_card)
    return active_run or start_run(user, build_fine_tuning_config(parent_card))


def find_active_fine_tuning_run(parent_card: ModelCard) -> Run | None:
    """Return the active run that `start_fine_tuning` queued for the parent, if there is one."""
    for run in list_active_runs():
        uses_class_drawings = CLASSROOM_DATASET_NAME in run.config.dataset_names
        if uses_class_drawings and _is_lesson_run(run.config, parent_card):
            return run
    return None


def evaluate_latest_fine_tuning(
    parent_card: ModelCard, snapshot: ClassroomSnapshot
) -> FineTuningResult | None:
    """Compare the parent with the newest model that the lesson's run trained on this class.

    Return None if there is no such model.
    """
    model_cards, _ = list_model_cards()
    fine_tuned_cards = [
        model_card
        for model_card in model_cards
        if _is_lesson_run(model_card, parent_card)
        and model_card.created_at >= parent_card.created_at  # otherwise the name has been reused
        and get_training_class_ids(model_card) == {snapshot.version.id}
    ]
    if not fine_tuned_cards:
        return None
    latest_card = max(fine_tuned_cards, key=lambda model_card: model_card.created_at)
    holdout_set = select_holdout_set(snapshot)
    return FineTuningResult(
        before=evaluate_on_drawings(parent_card, snapshot, holdout_set.drawings),
        after=evaluate_on_drawings(latest_card, snapshot, holdout_set.drawings),
        holdout_set=holdout_set,
    )


def _build_lesson_recipe(parent_card: ModelCard) -> Recipe:
    parent_recipe = parent_card.recipe or Recipe()
    recipe = LESSON_RECIPE.with_settings(label_smoothing=parent_recipe.label_smoothing)
    # A parent trained with augmentation already generalizes well, so large updates would harm it.
    if parent_recipe.distortion:
        recipe = recipe.with_settings(
            distortion=parent_recipe.distortion, learning_rate=0.001, steps=400
        )
    return inherit_architecture(parent_card, recipe)


def _is_lesson_run(record: RunConfig | ModelCard, parent_card: ModelCard) -> bool:
    """Return whether `record` is of the lesson's run, rather than of one from the Train page."""
    return (
        record.parent_name == parent_card.name
        and not record.owner_id
        and record.recipe == _build_lesson_recipe(parent_card)
    )
