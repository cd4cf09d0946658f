"""The view model of the dashboard, built from a configuration, a run or a saved model."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, ImageArray
from mnist_demo.datasets.dataset import Split
from mnist_demo.datasets.registry import load_dataset
from mnist_demo.errors import UserError
from mnist_demo.models.history import TRACKED_IMAGE_COUNT
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import choose_color_index, get_model_directory
from mnist_demo.runs.config import RunConfig, get_validation_split, plan_run
from mnist_demo.runs.queue import list_reserved_model_names, list_runs, suggest_model_name
from mnist_demo.runs.run import Run
from mnist_demo.ui.components.colors import MODEL_COLORS, get_model_color
from mnist_demo.ui.train.run_selection import find_trained_model, is_owned_by_user


class RunView(NamedTuple):
    """The properties of a run that stay constant while its history grows.

    Attributes:
        tracked_samples: The validation samples whose predictions the history records, or None if
            their dataset has been deleted or changed.
        drawing: The drawing whose probabilities the history records, if the user may see it.
        baseline_card: A model of the unmodified preset, if this run modifies the preset.
        directory: The run's or the model's directory, or None for a run that is not submitted.
        model_id: The ID of the saved model, or "".
    """

    title: str
    color: str
    classes: tuple[str, ...]
    step_count: int
    tracked_samples: Split | None
    drawing: ImageArray | None = None
    baseline_card: ModelCard | None = None
    directory: Path | None = None
    model_id: str = ""
    recipe: Recipe | None = None


def build_config_view(run_config: RunConfig, dataset_id: str = "") -> RunView:
    """Build the view of a configuration.

    Args:
        run_config: The configuration, which need not have been submitted.
        dataset_id: The id of its first dataset when the run started, or "" if it has not started.
    """
    preset_name, dataset_name = run_config.preset_name, run_config.dataset_names[0]
    classes: tuple[str, ...] = ("",)
    step_count, tracked_samples, baseline_card = 1, None, None
    with suppress(UserError):  # the dataset or parent may be deleted, which the worker reports
        plan = plan_run(run_config)
        classes, step_count = plan.classes, plan.step_count
        dataset_id = dataset_id or plan.datasets[0].id
        tracked_samples = _load_tracked_samples(dataset_name, dataset_id, classes)
    if not (run_config.parent_name or run_config.challenge_id):
        baseline_card = _find_baseline_model(preset_name, dataset_name, run_config.recipe)
    title = run_config.model_name or suggest_model_name(preset_name, list_reserved_model_names())
    return RunView(
        title="Attempt" if run_config.challenge_id else title,
        color=MODEL_COLORS[choose_color_index()],
        classes=classes,
        step_count=step_count,
        tracked_samples=tracked_samples,
        baseline_card=baseline_card,
        recipe=run_config.recipe,
    )


def build_run_view(run: Run) -> RunView:
    """Build the view of a submitted run, from its stored plan if it has started."""
    stored_plan = run.read_plan()
    run_view = build_config_view(run.config, stored_plan.dataset_id if stored_plan else "")
    step_count = stored_plan.step_count if stored_plan else run_view.step_count
    return run_view._replace(
        step_count=step_count, drawing=_get_run_drawing(run), directory=run.directory
    )


def build_model_view(model_card: ModelCard, attempt_directory: Path | None = None) -> RunView:
    """Build the view of the run that produced a registered model, or a challenge attempt."""
    usage, baseline_card = model_card.datasets[0], None
    source_runs = [run for run in list_runs() if run.get_status().model_id == model_card.id]
    if not (model_card.parent_name or attempt_directory):
        baseline_card = _find_baseline_model(model_card.preset_name, usage.name, model_card.recipe)
    return RunView(
        title=model_card.title,
        color=get_model_color(model_card),
        classes=model_card.classes,
        step_count=model_card.step_count,
        tracked_samples=_load_tracked_samples(usage.name, usage.id, model_card.classes),
        drawing=_get_run_drawing(source_runs[0]) if source_runs else None,
        baseline_card=baseline_card,
        directory=attempt_directory or get_model_directory(model_card.name),
        model_id=model_card.id,
        recipe=model_card.recipe,
    )


def _find_baseline_model(
    preset_name: str, dataset_name: str, recipe: Recipe | None
) -> ModelCard | None:
    """Return a model of the unmodified preset, or None if `recipe` is the preset's own."""
    if preset_name not in PRESETS or recipe == PRESETS[preset_name].recipe:
        return None
    return find_trained_model(RunConfig(preset_name, PRESETS[preset_name].recipe, (dataset_name,)))


def _load_tracked_samples(
    dataset_name: str, dataset_id: str, classes: tuple[str, ...]
) -> Split | None:
    with suppress(UserError):  # a model remains usable after its dataset is deleted
        dataset = load_dataset(dataset_name)
        if dataset.id == dataset_id:
            return get_validation_split(dataset, classes).take(slice(TRACKED_IMAGE_COUNT))
    return None


def _get_run_drawing(run: Run) -> ImageArray | None:
    """Return the run's drawing, which is visible only to the run's owner."""
    if not (run.config.drawing_pixels and is_owned_by_user(run)):
        return None
    return np.array(run.config.drawing_pixels, np.uint8).reshape(IMAGE_SIZE, IMAGE_SIZE)
