"""The teacher's actions on models, datasets and students' rights. Each checks the user's role."""

import shutil
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import IO

from mnist_demo.array_types import Framing
from mnist_demo.classroom.authentication import User
from mnist_demo.classroom.challenges import find_open_challenge
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.datasets.importers.pipeline import ImportPreview, read_dataset_source
from mnist_demo.datasets.registry import save_dataset
from mnist_demo.errors import UserError
from mnist_demo.models.model_card import ModelCard
from mnist_demo.models.upload import import_uploaded_model
from mnist_demo.runs import management
from mnist_demo.utils.storage import get_data_directory, write_atomically

MAX_DATASET_FILE_MEGABYTES = 1000
_STUDENT_TRAINING_DISABLED_FILE = "no-student-runs"


def is_student_training_enabled() -> bool:
    """Return whether students may start runs."""
    return not (get_data_directory() / _STUDENT_TRAINING_DISABLED_FILE).exists()


def set_student_training_enabled(user: User, is_enabled: bool) -> None:
    """Allow or forbid students' runs. Teacher only."""
    user.require_teacher("enable or disable students' runs")
    flag_path = get_data_directory() / _STUDENT_TRAINING_DISABLED_FILE
    if is_enabled:
        flag_path.unlink(missing_ok=True)
    else:
        write_atomically(flag_path, b"")


def rename_model(user: User, name: str, new_name: str) -> None:
    """Rename a saved model. Teacher only."""
    user.require_teacher("rename a model")
    management.rename_model(name, new_name)


def delete_model(user: User, name: str) -> None:
    """Delete a saved model. Teacher only."""
    user.require_teacher("delete a model")
    management.delete_model(name)


def delete_student_models(user: User) -> None:
    """Delete every model that a student owns. Teacher only."""
    user.require_teacher("delete models")
    management.delete_student_models()


def upload_model(
    user: User,
    content: bytes,
    filename: str,
    name: str,
    dataset_name: str | None = None,
    input_scaling: str | None = None,
    weights_content: bytes | None = None,
) -> ModelCard:
    """Import an uploaded model file. Teacher only.

    Args:
        user: The user who uploaded the file.
        content: The file's bytes.
        filename: The file's original name.
        name: The name under which to save the model.
        dataset_name: The dataset that the model classifies; detected if None.
        input_scaling: The pixel scaling that the model expects; detected if None.
        weights_content: The weights file, if `content` is a Keras architecture in JSON.
    """
    user.require_teacher("add a model")
    return import_uploaded_model(
        content, filename, name, dataset_name, input_scaling, weights_content=weights_content
    )


def preview_dataset_upload(
    user: User,
    files: Sequence[tuple[str, IO[bytes]]],
    framing: Framing | None = None,
    classes: Sequence[str] | None = None,
) -> ImportPreview:
    """Read uploaded files as one dataset source, leaving nothing on disk. Teacher only.

    Args:
        user: The user who uploaded the files.
        files: A (filename, stream) pair for each file.
        framing: The images' framing; detected if None.
        classes: The class names; read from the source if None.
    """
    user.require_teacher("add a dataset")
    with TemporaryDirectory(prefix="mnist-demo-") as directory:
        for filename, stream in files:
            # PureWindowsPath strips drives, and directories separated by either kind of slash.
            path = Path(directory, PureWindowsPath(filename).name)
            if path.exists():
                raise UserError(
                    f"The filename {filename[:60]!r} is used twice: rename a file, or zip them."
                )
            stream.seek(0)
            with path.open("wb") as output_file:
                shutil.copyfileobj(stream, output_file)
        return read_dataset_source(path if len(files) == 1 else Path(directory), framing, classes)


def save_dataset_upload(user: User, name: str, preview: ImportPreview) -> Dataset:
    """Save a previewed upload as the dataset `name`. Teacher only."""
    user.require_teacher("add a dataset")
    return save_dataset(name, preview.classes, preview.splits, preview.framing, preview.credit)


def delete_dataset(user: User, name: str) -> None:
    """Delete an imported dataset. Teacher only."""
    user.require_teacher("delete a dataset")
    if (challenge := find_open_challenge()) and challenge.dataset_name == name:
        raise UserError(f"Challenge {challenge.number} uses the dataset {name!r}: close it first.")
    management.delete_dataset(name)
