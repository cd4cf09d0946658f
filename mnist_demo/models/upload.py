"""Import an uploaded model in a subprocess, because the server must not import TensorFlow.

The two processes share a temporary directory. The server writes the uploaded file and an
`ImportRequest`, and the subprocess writes an `ImportResponse`. A missing response means that the
subprocess crashed; its stderr goes to the server's terminal.
"""

import logging
import subprocess
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from msgspec import Struct

from mnist_demo.datasets.registry import load_dataset
from mnist_demo.errors import UserError, format_error
from mnist_demo.models.input_scaling import check_input_scaling
from mnist_demo.models.model_card import ModelCard, read_model_card
from mnist_demo.models.registry import list_used_model_names, load_model_card
from mnist_demo.utils.processes import lower_process_priority, start_module_process
from mnist_demo.utils.storage import read_record, validate_new_name, write_record

logger = logging.getLogger(__name__)

MAX_MODEL_MEGABYTES = 300  # the largest allowed network takes 240 MB, including Adam's state
IMPORT_TIMEOUT_SECONDS = 600
# PyTorch's are accepted so that the user gets instructions in place of a grayed-out file.
UPLOAD_EXTENSIONS = ("keras", "h5", "hdf5", "model", "json", "onnx", "tflite", "pt", "pth")
IMPORT_WORKER_MODULE = "mnist_demo.model_import.worker"

# The client's file names are never used, and neither file can be a SavedModel directory.
_UPLOAD_FILE = "upload/model"
_WEIGHTS_FILE = "upload/model.h5"
_REQUEST_FILE = "request.json"
_RESPONSE_FILE = "result.json"


class ImportRequest(Struct, frozen=True):
    name: str
    dataset_name: str | None = None  # None to detect it
    input_scaling: str | None = None  # a key of `INPUT_SCALINGS`, or None to detect it
    output_directory: str | None = None  # where to publish the model, instead of in the registry


class ImportResponse(Struct, frozen=True):
    model_name: str = ""  # set on success
    error_message: str = ""  # set if the import raised UserError


def check_import_request(request: ImportRequest) -> None:
    """Validate the arguments that do not depend on the model file."""
    validate_new_name(request.name, [] if request.output_directory else list_used_model_names())
    check_input_scaling(request.input_scaling)
    if request.dataset_name is not None:
        load_dataset(request.dataset_name)


def check_model_size(byte_count: int, description: str = "The file") -> None:
    """Raise `UserError`, with `description` as its subject, if `byte_count` exceeds the limit."""
    if byte_count > MAX_MODEL_MEGABYTES * 10**6:
        raise UserError(
            f"{description} is {byte_count / 10**6:,.0f} MB; the limit is {MAX_MODEL_MEGABYTES} MB."
        )


def import_uploaded_model(
    content: bytes,
    filename: str,
    name: str,
    dataset_name: str | None,
    input_scaling: str | None,
    *,
    weights_content: bytes | None = None,
    output_directory: Path | None = None,
    timeout_seconds: float = IMPORT_TIMEOUT_SECONDS,
) -> ModelCard:
    """Import a model file in a subprocess, blocking until the model is saved.

    Args:
        content: The bytes of the uploaded file.
        filename: The client's file name, which is used only in error messages.
        name: The name of the new model.
        dataset_name: The dataset that it was trained on, or None to detect it.
        input_scaling: A key of `INPUT_SCALINGS`, or None to detect it.
        weights_content: The weights file, if `content` is a Keras architecture in JSON.
        output_directory: A directory to create for the model, which is then not registered.
        timeout_seconds: The time after which the subprocess is killed.
    """
    output_path = str(output_directory.resolve()) if output_directory else None
    request = ImportRequest(name, dataset_name, input_scaling, output_path)
    check_import_request(request)
    try:
        check_model_size(len(content) + len(weights_content or b""))
        with TemporaryDirectory() as temporary_path:
            directory = Path(temporary_path)
            (directory / _UPLOAD_FILE).parent.mkdir()
            (directory / _UPLOAD_FILE).write_bytes(content)
            if weights_content is not None:
                (directory / _WEIGHTS_FILE).write_bytes(weights_content)
            write_record(directory / _REQUEST_FILE, request)
            response = _run_import_worker(directory, timeout_seconds)
        if response.error_message:
            raise UserError(response.error_message)
    except (UserError, OSError) as error:
        raise UserError(f"{PureWindowsPath(filename).name[:60]}: {format_error(error)}") from error
    if output_directory:
        return read_model_card(output_directory)
    return load_model_card(response.model_name)


def handle_import_request(
    directory: Path, import_model_file: Callable[[Path, ImportRequest], ModelCard]
) -> None:
    """In the subprocess, execute the request in `directory` and write the response.

    Any exception other than `UserError` and `OSError` propagates, so that its traceback reaches
    the terminal.
    """
    request = read_record(directory / _REQUEST_FILE, ImportRequest, "The import request")
    try:
        model_card = import_model_file(directory / _UPLOAD_FILE, request)
        response = ImportResponse(model_name=model_card.name)
    except (UserError, OSError) as error:
        response = ImportResponse(error_message=format_error(error))
    write_record(directory / _RESPONSE_FILE, response)


def _run_import_worker(directory: Path, timeout_seconds: float) -> ImportResponse:
    with start_module_process(
        IMPORT_WORKER_MODULE,
        str(directory),
        extra_env={"TMPDIR": str(directory)},  # removes its temporary files even if it is killed
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ) as process:
        lower_process_priority(process.pid)
        try:
            exit_code = process.wait(timeout=timeout_seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            message = f"The import timed out after {timeout_seconds:,.0f} seconds."
            raise UserError(message) from None
    if not (directory / _RESPONSE_FILE).exists():
        logger.warning("The import worker exited with code %d and wrote no response.", exit_code)
        raise UserError(
            f"The import process exited with code {exit_code}, possibly out of memory: "
            "see the terminal."
        )
    return read_record(directory / _RESPONSE_FILE, ImportResponse, "The import response")
