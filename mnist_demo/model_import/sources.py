"""Import a path or a model object for the CLI and the Python API, with a progress bar."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from mnist_demo.errors import UserError
from mnist_demo.model_import.file_formats import UNUSED_WEIGHTS_MESSAGE
from mnist_demo.model_import.in_memory import load_network_object
from mnist_demo.model_import.pipeline import STAGES, import_network, load_network_file
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.registry import (
    BUNDLED_MODEL_NAMES,
    list_model_names,
    list_used_model_names,
    load_model_card,
    rename_model_directory,
)
from mnist_demo.models.upload import ImportRequest
from mnist_demo.utils.progress import create_progress_bar
from mnist_demo.utils.storage import make_unique_name, make_valid_name


def import_source(
    source: Any,
    name: str,
    dataset_name: str | None,
    input_scaling: str | None,
    weights_path: Path | None,
    overwrite: bool = False,
) -> ModelCard:
    """Import `source` and register it. `mnist_demo.import_model` describes the arguments."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        load_network, default_name = partial(load_network_file, path, weights_path), path.stem
    elif weights_path:
        raise UserError(UNUSED_WEIGHTS_MESSAGE)
    else:
        load_network, default_name = partial(load_network_object, source), type(source).__name__
    used_names = list_used_model_names()
    name = name or make_valid_name(default_name, used_names)
    is_replacing = overwrite and name in list_model_names() and name not in BUNDLED_MODEL_NAMES
    # The old model is deleted only after the new one is complete.
    new_name = make_unique_name(name, used_names) if is_replacing else name

    bar_format = "{desc}: {bar:20}| {n}/{total}"
    with create_progress_bar(name, len(STAGES), bar_format=bar_format, delay=0) as progress_bar:

        def show_stage(stage: str) -> None:
            progress_bar.n = STAGES.index(stage)
            progress_bar.set_description_str(stage)

        request = ImportRequest(new_name, dataset_name, input_scaling)
        model_card = import_network(load_network, request, show_stage)
        progress_bar.n = len(STAGES)
        progress_bar.set_description_str(f"Imported {name}")
    if is_replacing:
        from mnist_demo.runs.management import delete_model

        delete_model(name)
        rename_model_directory(model_card.name, name)
        return load_model_card(name)
    return model_card
