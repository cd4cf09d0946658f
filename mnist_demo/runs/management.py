"""Rename and delete models and datasets, unless a run depends on them.

The CLI and the pages both call these functions, so the same rules apply to both.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from mnist_demo.datasets import registry as dataset_registry
from mnist_demo.errors import UserError
from mnist_demo.models.model_card import write_model_card
from mnist_demo.models.registry import (
    delete_model_directory,
    get_model_directory,
    list_model_cards,
    rename_model_directory,
)
from mnist_demo.runs.queue import list_active_runs


def rename_model(name: str, new_name: str) -> None:
    """Rename a user's model, unless it is the parent of an active run.

    The cards of the models that were trained further from it are updated to `new_name`.
    """
    _check_not_active_parent(name)
    rename_model_directory(name, new_name)
    model_cards, _ = list_model_cards()
    created_at = next((card.created_at for card in model_cards if card.name == new_name), "")
    for model_card in model_cards:
        # An older model's parent was another model of that name.
        if model_card.parent_name == name and model_card.created_at >= created_at:
            updated_card = replace(model_card, parent_name=new_name)
            write_model_card(updated_card, get_model_directory(model_card.name))


def delete_model(name: str) -> None:
    """Delete a user's model, unless it is the parent of an active run."""
    delete_models([name])


def delete_models(names: Sequence[str]) -> None:
    """Delete users' models, or none of them if one is the parent of an active run."""
    _check_not_active_parent(*names)
    for name in names:
        delete_model_directory(name)


def delete_student_models() -> None:
    """Delete every model that a student owns, as `delete_models` does."""
    model_cards, _ = list_model_cards()
    delete_models([model_card.name for model_card in model_cards if model_card.owner_id])


def delete_dataset(name: str) -> None:
    """Delete an imported dataset, unless a queued run has yet to read it.

    A running run does not prevent deletion, because it reads every split when it starts.
    """
    for run in list_active_runs():
        if name in run.config.dataset_names and not run.has_flag("started"):
            raise UserError(
                f"The queued run {run.config.model_name!r} trains on the dataset {name!r}: "
                "stop the run or wait until it ends."
            )
    dataset_registry.delete_dataset(name)


def _check_not_active_parent(*model_names: str) -> None:
    for run in list_active_runs():
        if run.config.parent_name and run.config.parent_name in model_names:
            raise UserError(
                f"The active run {run.config.model_name!r} starts from the model "
                f"{run.config.parent_name!r}: wait until it ends."
            )
