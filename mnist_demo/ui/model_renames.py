"""Follow a renamed model by its ID, whether another session or the command line renamed it."""

from mnist_demo.models.registry import list_model_cards
from mnist_demo.ui.session_state import SessionState, state

# The fields that refer to existing models, by one name or a list of names.
_MODEL_NAME_FIELDS = [
    getattr(SessionState, name)
    for name in dir(SessionState)
    if name.endswith(("model_name", "model_names")) and name != "new_model_name"
]
_last_model_ids: dict[str, str] = {}  # by every name that any session has seen, for old links


def follow_model_renames() -> None:
    """Replace the names of the models that were renamed since this session's previous run."""
    previous_ids, state.model_ids = state.model_ids, _list_model_ids()
    if previous_ids == state.model_ids:
        return
    _last_model_ids.update(state.model_ids)
    names_by_id = {model_id: name for name, model_id in state.model_ids.items()}
    new_names = {
        name: names_by_id[model_id]
        for name, model_id in previous_ids.items()
        if model_id in names_by_id and state.model_ids.get(name) != model_id
    }
    for field in _MODEL_NAME_FIELDS:
        value = field.get()
        if isinstance(value, list) and new_names.keys() & value:
            field.set([new_names.get(name, name) for name in value])
        elif isinstance(value, str) and value in new_names:
            field.set(new_names[value])


def resolve_model_name(name: str) -> str:
    """Return the current name of the model that last had `name`, or `name` if there is none."""
    if name not in _last_model_ids:
        return name
    names_by_id = {model_id: current_name for current_name, model_id in _list_model_ids().items()}
    return names_by_id.get(_last_model_ids[name], name)


def _list_model_ids() -> dict[str, str]:
    model_cards, _ = list_model_cards()
    return {model_card.name: model_card.id for model_card in model_cards}
