"""The run that the Train page's form describes, and the changes that its widgets make to it."""

from typing import Any

from mnist_demo.classroom.challenge_attempts import build_attempt_config, validate_attempt
from mnist_demo.classroom.challenges import Challenge
from mnist_demo.classroom.run_permissions import validate_run
from mnist_demo.datasets.registry import list_datasets
from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.presets import PRESETS
from mnist_demo.runs.config import RunConfig, get_fine_tuning_recipe, plan_run
from mnist_demo.ui.session_state import SessionState, get_user, state
from mnist_demo.ui.session_state.train import InvalidSetting
from mnist_demo.utils.storage import validate_new_name


def build_run_config(challenge: Challenge | None = None) -> RunConfig:
    """Build the configuration of a run, or of an attempt at `challenge`, from the session state."""
    extra_names = state.extra_dataset_names
    run_config = RunConfig(
        preset_name=state.preset_name,
        recipe=state.recipe,
        dataset_names=(
            state.dataset_name,
            *(name for name in extra_names if name in list_extra_dataset_titles()),
        ),
        model_name=state.new_model_name.strip(),
        parent_name=state.parent_model_name,
    )
    return build_attempt_config(challenge, run_config) if challenge else run_config


def check_entered_settings() -> None:
    """Raise `UserError` if a widget displays a value that is not in `state.recipe`."""
    if messages := [setting.error_message for setting in state.invalid_settings.values()]:
        raise UserError(" ".join(messages))


def find_form_error(run_config: RunConfig, challenge: Challenge | None) -> str:
    """Return why Train would refuse `run_config`, apart from the state of the queue, or ""."""
    try:
        check_entered_settings()
        plan_run(run_config)
        if run_config.model_name:
            validate_new_name(run_config.model_name, [])
        if challenge:
            validate_attempt(get_user(), challenge, run_config)
        else:
            validate_run(get_user(), run_config)
    except UserError as error:
        return str(error)
    return ""


def list_extra_dataset_titles() -> dict[str, str]:
    """Return the title, by name, of each dataset that can be mixed with the selected one."""
    datasets = {dataset.name: dataset for dataset in list_datasets()[0]}
    primary_dataset = datasets.pop(state.dataset_name, None)
    return {
        name: dataset.title
        for name, dataset in datasets.items()
        if primary_dataset
        and dataset.is_compatible_with(primary_dataset.classes)
        and dataset.framing == primary_dataset.framing
    }


def change_setting(name: str, value: Any) -> None:
    """Apply an entered value to the recipe, or record it in `state.invalid_settings`."""
    try:
        state.recipe = state.recipe.with_settings(**{name: value})
        state.invalid_settings.pop(name, None)
    except UserError as error:
        state.invalid_settings[name] = InvalidSetting(value, str(error))


def select_preset(preset_name: str) -> None:
    """Reset the form to a preset."""
    previous_preset, preset = PRESETS[state.preset_name], PRESETS[preset_name]
    if state.dataset_name == previous_preset.dataset_name:  # keep an explicitly selected dataset
        state.dataset_name = preset.dataset_name
    state.preset_name, state.recipe = preset_name, preset.recipe
    state.parent_model_name, state.invalid_settings = "", {}
    state.extra_dataset_names, state.overlay_model_names = [], []


def load_model_settings(model_card: ModelCard, as_parent: bool) -> None:
    """Fill the form from a model, and open the settings.

    Args:
        model_card: The model whose recipe and datasets are used.
        as_parent: Whether the next run continues from the model's weights, with the fine-tuning
            defaults. If False, it repeats the model's run, and the model's curves are overlaid.
    """
    is_known_preset = model_card.preset_name in PRESETS
    state.preset_name = (
        model_card.preset_name if is_known_preset else SessionState.preset_name.default
    )
    if model_card.recipe and not as_parent:
        state.recipe, state.parent_model_name = model_card.recipe, model_card.parent_name
        state.overlay_model_names = [model_card.name]
    else:
        state.recipe, state.parent_model_name = get_fine_tuning_recipe(model_card), model_card.name
        state.overlay_model_names = []
    state.dataset_name = model_card.datasets[0].name
    state.extra_dataset_names = [usage.name for usage in model_card.datasets[1:]]
    state.invalid_settings, state.is_settings_open = {}, True
