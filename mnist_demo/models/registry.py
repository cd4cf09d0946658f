"""Look up models by name. Bundled, trained and imported models share one directory format."""

from functools import lru_cache
from pathlib import Path

from mnist_demo.errors import UserError
from mnist_demo.models import DEFAULT_MODEL_NAME
from mnist_demo.models.history import HISTORY_FILE, HistoryPoint, read_history
from mnist_demo.models.litert_runtime import LiteRTRuntime
from mnist_demo.models.model import SCRIPT_FILE, Model
from mnist_demo.models.model_card import MODEL_CARD_FILE, ModelCard, read_model_card
from mnist_demo.models.runtime import LITERT_FILE
from mnist_demo.utils.cache import shared_cache
from mnist_demo.utils.processes import suppress_native_stderr
from mnist_demo.utils.storage import (
    get_data_directory,
    list_subdirectories,
    make_corrupt_file_error,
    make_unique_name,
    publish_directory,
    remove_directory,
    validate_new_name,
)

BUNDLED_MODELS_DIRECTORY = Path(__file__).parent / "bundled"
BUNDLED_MODEL_NAMES = (
    "handwriting", "softmax", "tiny-mlp", "mlp", "cnn", "fast-cnn",
    "fashion-softmax", "fashion-mlp", "fashion-cnn",
)  # fmt: skip
BUNDLED_COLOR_COUNT = 6  # the first palette indices; users' models share the remaining ones
COLOR_COUNT = 15

# Version 0.2 left the generated images out of a script, and wrote a comment in their place.
_INCOMPLETE_SCRIPT_MARKER = "\n# The run also "


def get_models_directory() -> Path:
    """Return the parent directory of users' models."""
    return get_data_directory() / "models"


def list_model_names() -> list[str]:
    return list(_list_model_directories())


def list_used_model_names() -> list[str]:
    """Return the names that a new model cannot have, including bundled models' display names."""
    model_cards, _ = list_model_cards()
    display_names = [model_card.display_name for model_card in model_cards]
    return [*list_model_names(), *filter(None, display_names)]


def get_model_directory(name: str) -> Path:
    # `name` is a dictionary key and is never joined to a path, which prevents path traversal.
    directories = _list_model_directories()
    if name not in directories:
        raise UserError(f"Unknown model {name!r}: `mnist-demo list` shows the available models.")
    return directories[name]


def load_model_card(name: str) -> ModelCard:
    return _load_model_card_from(get_model_directory(name))


def list_model_cards() -> tuple[list[ModelCard], list[str]]:
    """Return the valid model cards, bundled first, and an error message for each invalid one."""
    model_cards, error_messages = [], []
    for directory in _list_model_directories().values():
        try:
            model_cards.append(_load_model_card_from(directory))
        except UserError as error:
            error_messages.append(str(error))
    return model_cards, error_messages


def is_model_registered(model_card: ModelCard) -> bool:
    """Return False if the model was deleted or renamed, even if another model has its name."""
    try:
        return load_model_card(model_card.name).id == model_card.id
    except UserError:
        return False


def load_model(name: str = DEFAULT_MODEL_NAME) -> Model:
    """Return the model `name`. Recently used models are cached, and shared between threads."""
    directory = get_model_directory(name)
    return _load_model_version(directory, _load_model_card_from(directory).id)


def load_history(name: str) -> tuple[HistoryPoint, ...]:
    """Return the training history of the model `name`, without loading its network."""
    return read_history(get_model_directory(name) / HISTORY_FILE)


def read_training_script(name: str) -> str | None:
    """Return the Keras script that repeats the run of the model `name`, if there is one."""
    path = get_model_directory(name) / SCRIPT_FILE
    if not path.is_file():
        return None
    script = path.read_text(encoding="utf-8", errors="replace")
    return None if _INCOMPLETE_SCRIPT_MARKER in script else script


def choose_color_index() -> int:
    """Return the palette index that the fewest users' models have."""
    model_cards, _ = list_model_cards()
    used_indices = [model_card.color_index for model_card in model_cards]
    return min(range(BUNDLED_COLOR_COUNT, COLOR_COUNT), key=used_indices.count)


def register_model(staging_directory: Path, name: str) -> ModelCard:
    """Move a complete model directory into the registry, adding a suffix if `name` is in use."""
    directory = get_models_directory() / make_unique_name(name, list_model_names())
    return _load_model_card_from(publish_directory(staging_directory, directory))


def rename_model_directory(name: str, new_name: str) -> None:
    """Rename a user's model. `runs.management.rename_model` also checks for active runs."""
    directory = _get_user_model_directory(name)
    validate_new_name(new_name, set(list_used_model_names()) - {name})
    directory.rename(directory.with_name(new_name))


def delete_model_directory(name: str) -> None:
    """Delete a user's model. `runs.management.delete_model` also checks for active runs."""
    remove_directory(_get_user_model_directory(name))


def silence_litert_banner() -> None:
    """Load the smallest bundled network with stderr redirected, to discard LiteRT's INFO line.

    LiteRT prints the line once per process. The redirection affects every thread, so call this
    at the start of a CLI command or a worker, and never in the server.
    """
    model_content = (BUNDLED_MODELS_DIRECTORY / "softmax" / LITERT_FILE).read_bytes()
    with suppress_native_stderr():
        LiteRTRuntime(model_content)


def _list_model_directories() -> dict[str, Path]:
    bundled = {name: BUNDLED_MODELS_DIRECTORY / name for name in BUNDLED_MODEL_NAMES}
    # Bundled models come first in the order, and also override a user directory of the same name.
    return bundled | list_subdirectories(get_models_directory()) | bundled


def _get_user_model_directory(name: str) -> Path:
    if name in BUNDLED_MODEL_NAMES:
        raise UserError(f"The bundled model {name!r} cannot be renamed or deleted.")
    return get_model_directory(name)


def _load_model_card_from(directory: Path) -> ModelCard:
    path = directory / MODEL_CARD_FILE
    try:
        file_stat = path.stat()
    except OSError as error:
        raise make_corrupt_file_error(f"The model {directory.name!r}", path) from error
    file_version = (file_stat.st_ino, file_stat.st_mtime_ns, file_stat.st_size)
    return _load_model_card_version(directory, file_version)


@lru_cache(maxsize=512)
def _load_model_card_version(directory: Path, file_version: tuple[int, ...]) -> ModelCard:
    """Read a model card. `file_version` is a cache key only."""
    return read_model_card(directory)


@shared_cache(max_size=12)
def _load_model_version(directory: Path, model_id: str) -> Model:
    """Load a model. `model_id` is a cache key only."""
    return Model(directory, _load_model_card_from(directory))
