"""Identify a model's format by its content, because file suffixes vary and uploads have none."""

import re
import zipfile
from pathlib import Path
from typing import Literal

from mnist_demo.errors import UserError
from mnist_demo.models.upload import check_model_size

type FileFormat = Literal["keras", "onnx", "litert", "saved_model"]

CORRUPT_FILE_MESSAGE = "The file is corrupt or truncated: save or copy it again."
EXTERNAL_REFERENCE_MESSAGE = "The file refers to other files on disk, which is not allowed."
UNUSED_WEIGHTS_MESSAGE = "A weights file can be given only with a Keras .json architecture."
HDF5_SIGNATURE = b"\x89HDF"
ZIP_SIGNATURE = b"PK"
LITERT_IDENTIFIER = b"TFL3"  # at offset 4
SAVED_MODEL_FILE = "saved_model.pb"

_PYTORCH_MESSAGE = (
    "The file is a PyTorch checkpoint, which cannot be opened without running its code. "
    "Export the network to ONNX, and import that file:\n"
    "    model.eval()\n"
    '    torch.onnx.export(model, (torch.zeros(1, 1, 28, 28),), "model.onnx", external_data=False)'
)
_SAVED_MODEL_MESSAGE = (
    "The file belongs to a TensorFlow SavedModel, which is a program and cannot be uploaded: "
    "if you trust it, pass its unpacked directory to `mnist-demo import-model`."
)
_LEGACY_PYTORCH_MAGIC = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
# Each pattern matches the start of a file that is recognized but cannot be imported.
_REFUSED_SIGNATURES = {
    rb"\x80.{1,10}" + re.escape(_LEGACY_PYTORCH_MAGIC): _PYTORCH_MESSAGE,
    rb"\x80[\x02-\x05]": "The file is a Python pickle, which cannot be opened without running its "
    "code: save the model as .keras, or export it to ONNX.",
    rb"\x08\x01\x12.{1,5}\x0a": _SAVED_MODEL_MESSAGE,
    rb"\x0a.{1,5}\x0a.{2,60}\x12(\x0bPlaceholder|\x05Const)": "The file is a TensorFlow 1 frozen "
    "graph, which is not supported: convert it to ONNX with tf2onnx.",
    rb"\x1f\x8b": "The file is compressed with gzip: decompress it first.",
    rb"\Z": "The file is empty: save or copy it again.",
    rb"version https://git-lfs": "The file is only a Git LFS pointer: run `git lfs pull`.",
    rb"(?i)\s*<(!doctype )?html": "The file is a web page, not the model: download the raw file.",
    rb'.{4}\0{4}\{"': "The file is in safetensors format, which has weights but no network: "
    "export the network to ONNX.",
}


def detect_file_format(path: Path) -> FileFormat:
    """Return the format of the file or directory `path`, or raise UserError with what it is."""
    if path.is_dir():
        files = [file for file in path.glob("variables/*") if file.is_file()]
        if not (path / SAVED_MODEL_FILE).is_file():
            return "keras"  # an architecture and its weights, if anything
        byte_count = sum(file.stat().st_size for file in (path / SAVED_MODEL_FILE, *files))
        check_model_size(byte_count, "The SavedModel")
        return "saved_model"
    check_model_size(path.stat().st_size)
    if path.name.endswith(".onnx.data"):  # raw weights have no signature
        raise UserError("The file has only the weights of an ONNX model: import the .onnx file.")
    with path.open("rb") as file:
        header = file.read(64)
    if header[4:8] == LITERT_IDENTIFIER:
        return "litert"
    for pattern, error_message in _REFUSED_SIGNATURES.items():
        if re.match(pattern, header, re.DOTALL):
            raise UserError(error_message)
    if header.startswith(ZIP_SIGNATURE):
        _check_archive_format(path)
    if header.startswith((ZIP_SIGNATURE, HDF5_SIGNATURE)) or is_json(header):
        return "keras"
    if header.startswith(b"\x08"):  # the protobuf tag of the field `ir_version`
        return "onnx"
    raise UserError(
        "The file is not a model in a supported format: "
        "Keras (.keras, .h5, or .json with its weights), ONNX or LiteRT (.tflite)."
    )


def is_json(content: bytes) -> bool:
    return content[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b'"{'))


def _check_archive_format(path: Path) -> None:
    """Raise UserError if the archive's member names belong to a format other than Keras."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise UserError(CORRUPT_FILE_MESSAGE) from error
    if names & {"data.pkl", "archive_format"}:  # from `torch.save` and `torch.export.save`
        raise UserError(_PYTORCH_MESSAGE)
    if SAVED_MODEL_FILE in names:
        raise UserError(_SAVED_MODEL_MESSAGE)
