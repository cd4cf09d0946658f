"""Selection of the run or saved model that the Train page displays.

A result is displayed by default only if it is the result of the form's settings. Any other is
displayed on request, and is then marked as having other settings.
"""

from mnist_demo.classroom.run_permissions import get_owner_id
from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, list_model_cards
from mnist_demo.runs.config import RunConfig, plan_run
from mnist_demo.runs.queue import find_run, list_active_runs, list_runs
from mnist_demo.runs.run import Run
from mnist_demo.ui.components.text import show_notification
from mnist_demo.ui.session_state import SessionState, get_user, state


def select_run(run_or_model_id: str) -> None:
    """Display a run or a saved model until the form changes."""
    state.selected_run_id, state.form_signature = run_or_model_id, _get_form_signature()


def clear_run_selection() -> None:
    """Return to automatic selection of the displayed run."""
    del state.selected_run_id
    del state.last_run_id


def find_displayed_run(form_config: RunConfig) -> Run | None:
    """Return the run to display under the form.

    In order of priority: the selected run, an active run that `find_followed_run` accepts, the run
    last displayed, and the user's latest run if it has the form's settings and failed.
    """
    _clear_selection_if_form_changed()
    if state.selected_run_id is not None:
        return find_run(state.selected_run_id)
    latest_runs = [run for run in list_runs() if is_owned_by_user(run)][-1:]
    candidates = [
        find_followed_run(form_config),
        find_run(state.last_run_id),
        *(
            run
            for run in latest_runs
            if has_same_settings(run.config, form_config) and run.get_status().state == "failed"
        ),
    ]
    return next((run for run in candidates if run and not run.has_flag("dismissed")), None)


def find_followed_run(form_config: RunConfig) -> Run | None:
    """Return the user's, or else the teacher's, active run if it has the form's settings.

    A run with other settings is accepted too until the user has chosen any, and in a challenge,
    where a second tab must show the attempt that is using the user's slot in the queue.
    """
    is_default_form = not state.is_form_edited and state.recipe == SessionState.recipe.default
    runs = [
        run
        for run in list_active_runs()
        if (is_owned_by_user(run) or not (run.config.owner_id or form_config.challenge_id))
        and (
            is_default_form
            or form_config.challenge_id
            or has_same_settings(run.config, form_config)
        )
    ]
    return max(runs, key=is_owned_by_user, default=None)


def find_displayed_model(run: Run | None, form_config: RunConfig) -> ModelCard | None:
    """Return the model of `run` or the one selected for replay, or else one of `form_config`."""
    if model_id := run.get_status().model_id if run else state.selected_run_id:
        for model_card in list_model_cards()[0]:
            if model_card.id == model_id:
                return model_card
        show_notification("The model that was shown here has been deleted.")
        clear_run_selection()
    return find_trained_model(form_config)


def find_trained_model(run_config: RunConfig) -> ModelCard | None:
    """Return a model from a complete run of exactly `run_config`, unless that has a parent.

    The user's models take precedence, then the teacher's, then the bundled ones; newest first.
    """
    try:
        plan = plan_run(run_config)
    except UserError:
        return None
    model_cards = [
        model_card
        for model_card in list_model_cards()[0]
        if model_card.owner_id in ("", get_user().id)
        and not model_card.parent_name
        and has_same_settings(model_card, run_config)
        and model_card.step_count == plan.step_count
        and [usage.id for usage in model_card.datasets] == [dataset.id for dataset in plan.datasets]
    ]
    return max(
        model_cards,
        key=lambda model_card: (
            model_card.owner_id,
            model_card.name not in BUNDLED_MODEL_NAMES,
            model_card.created_at,
        ),
        default=None,
    )


def has_same_settings(record: RunConfig | ModelCard, run_config: RunConfig) -> bool:
    """Return whether a run or a model has the recipe, datasets and parent of `run_config`."""
    if isinstance(record, RunConfig):
        dataset_names = record.dataset_names
    else:
        dataset_names = tuple(usage.name for usage in record.datasets)
        if record.parent_name:  # the card goes on to list the parent's datasets
            dataset_names = dataset_names[: len(run_config.dataset_names)]
    expected = (run_config.recipe, run_config.dataset_names, run_config.parent_name)
    return (record.recipe, dataset_names, record.parent_name) == expected


def is_owned_by_user(run: Run) -> bool:
    """Return whether the session's user submitted `run`."""
    return run.config.owner_id == get_owner_id(get_user())


def _get_form_signature() -> tuple[object, ...]:
    has_parent = bool(state.parent_model_name)  # not the name, which a rename changes
    return state.recipe, state.dataset_name, tuple(state.extra_dataset_names), has_parent


def _clear_selection_if_form_changed() -> None:
    previous_signature, state.form_signature = state.form_signature, _get_form_signature()
    if previous_signature in (None, state.form_signature):
        return
    state.is_form_edited = True
    # A user may prepare the next run of a recipe while watching the current one.
    is_watching_own_run = any(
        run.id == state.selected_run_id
        and is_owned_by_user(run)
        and run.config.preset_name == state.preset_name
        for run in list_active_runs()
    )
    if not is_watching_own_run:
        clear_run_selection()
