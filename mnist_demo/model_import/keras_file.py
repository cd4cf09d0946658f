"""Validate a Keras file and extract its model config and weights, without using Keras.

A model is one `.keras` or HDF5 file, or a JSON file from `model.to_json()` beside an HDF5 file
from `model.save_weights()`.
"""

import io
import json
import logging
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import h5py

from mnist_demo.errors import UserError
from mnist_demo.model_import.file_formats import (
    CORRUPT_FILE_MESSAGE,
    EXTERNAL_REFERENCE_MESSAGE,
    HDF5_SIGNATURE,
    UNUSED_WEIGHTS_MESSAGE,
    ZIP_SIGNATURE,
    is_json,
)
from mnist_demo.model_import.limits import check_network_size
from mnist_demo.models.upload import check_model_size

logger = logging.getLogger(__name__)

MAX_CONFIG_BYTES = 5_000_000  # one layer takes about 1,500 bytes
_SAVE_HINT = 'save the whole model with model.save("name.keras")'
_WEIGHTS_SUFFIXES = (".h5", ".hdf5", ".hd5", ".hdf")
_CONFIG_MEMBER = "config.json"
_WEIGHTS_MEMBER = "model.weights.h5"
# zipfile cannot limit the decompressed size of a read for the other compression methods.
_SUPPORTED_COMPRESSION = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_PARSE_ERRORS = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError,
    ValueError, KeyError, TypeError, RuntimeError,
)  # fmt: skip


class KerasFile(NamedTuple):
    model_config: Any  # parsed JSON
    weights_content: bytes  # an HDF5 file
    weights_suffix: str  # Keras selects one of its two weight layouts by the file suffix


def read_keras_file(path: Path, weights_path: Path | None = None) -> KerasFile:
    """Read a model according to its signature: before TensorFlow 2.13, `.keras` was HDF5.

    Args:
        path: A whole model, either file of a JSON and weights pair, or the directory of a pair.
        weights_path: The weights for the JSON file `path`, or None to look beside it.
    """
    if path.is_dir():
        path = _find_config_file(path, "")
    content = _read_file(path)
    if weights_path and not is_json(content):
        raise UserError(UNUSED_WEIGHTS_MESSAGE)
    try:
        if content.startswith(ZIP_SIGNATURE):
            return _read_archive(content)
        if is_json(content):
            model_config = _parse_config(content)
            return _read_weights(model_config, _read_file(weights_path or _find_weights_file(path)))
        with h5py.File(io.BytesIO(content)) as file:
            _check_hdf5_arrays(file)
            if "model_config" in file.attrs:
                return KerasFile(_parse_config(file.attrs["model_config"]), content, ".h5")
        config_path = _find_config_file(path.parent, _get_stem(path) or "model")
        return _read_weights(_parse_config(config_path.read_bytes()), content)
    except FileNotFoundError, PermissionError:
        raise
    except _PARSE_ERRORS as error:
        logger.warning("Cannot parse %s: %r", path, error)
        raise UserError(CORRUPT_FILE_MESSAGE) from error


def _read_file(path: Path) -> bytes:
    check_model_size(path.stat().st_size)
    return path.read_bytes()


def _get_stem(path: Path) -> str:
    """Return the part of the file name that both files of a pair have in common."""
    return re.sub(r"[._-]?(weights|architecture|config)$", "", path.stem.lower())


def _select_by_stem(paths: list[Path], stem: str) -> list[Path]:
    return [path for path in paths if _get_stem(path) == stem] or paths


def _find_weights_file(config_path: Path) -> Path:
    siblings = sorted(config_path.parent.iterdir())
    candidates = [path for path in siblings if path.suffix.lower() in _WEIGHTS_SUFFIXES]
    match _select_by_stem(candidates, _get_stem(config_path)):
        case [weights_path]:
            return weights_path
        case []:
            raise UserError(
                "The file contains only an architecture, no weights: "
                "add the .h5 file that model.save_weights() wrote."
            )
        case paths:
            raise UserError(
                f"There are {len(paths)} weights files beside the architecture, such as "
                f"{paths[0].name} and {paths[1].name}: choose one with --weights."
            )


def _find_config_file(directory: Path, stem: str) -> Path:
    candidates = [path for path in sorted(directory.glob("*.json")) if _is_config_file(path)]
    match _select_by_stem(candidates, stem) if stem else candidates:
        case [config_path]:
            return config_path
        case [] if stem:
            raise UserError(
                "The file contains only weights, no architecture: add the .json file that "
                f"model.to_json() wrote, or {_SAVE_HINT}."
            )
        case []:
            raise UserError(
                "The path is a directory with neither a SavedModel nor a Keras .json architecture: "
                "name the model file itself."
            )
        case paths:
            raise UserError(
                f"There are {len(paths)} architectures, such as {paths[0].name} and "
                f"{paths[1].name}: name one of them, and its weights with --weights."
            )


def _is_config_file(path: Path) -> bool:
    is_small_file = path.is_file() and path.stat().st_size <= MAX_CONFIG_BYTES
    return is_small_file and b"class_name" in path.read_bytes()


def _read_weights(model_config: Any, weights_content: bytes) -> KerasFile:
    if not weights_content.startswith(HDF5_SIGNATURE):
        raise UserError("The weights must be the .h5 file that model.save_weights() wrote.")
    with h5py.File(io.BytesIO(weights_content)) as file:
        _check_hdf5_arrays(file)
        is_keras_2_layout = "layer_names" in file.attrs or "model_weights" in file
    return KerasFile(model_config, weights_content, ".h5" if is_keras_2_layout else ".weights.h5")


def _read_archive(content: bytes) -> KerasFile:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        check_model_size(sum(member.file_size for member in members), "The uncompressed archive")
        names = {
            member.filename for member in members if member.compress_type in _SUPPORTED_COMPRESSION
        }
        if len(names) < len(members) or {_CONFIG_MEMBER, _WEIGHTS_MEMBER} - names:
            raise UserError(f"The archive is not a Keras model: {_SAVE_HINT}.")
        config_json = _read_member(archive, _CONFIG_MEMBER)
        weights_content = _read_member(archive, _WEIGHTS_MEMBER)
    with h5py.File(io.BytesIO(weights_content)) as file:
        _check_hdf5_arrays(file)
    return KerasFile(_parse_config(config_json), weights_content, ".weights.h5")


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)  # at most the declared size


def _parse_config(config_json: str | bytes) -> Any:
    if len(config_json) > MAX_CONFIG_BYTES:
        raise UserError(
            f"The model config is {len(config_json):,} bytes; the limit is {MAX_CONFIG_BYTES:,}."
        )
    model_config = json.loads(config_json)
    if isinstance(model_config, str):  # `json.dump(model.to_json(), file)` encodes it twice
        model_config = json.loads(model_config)
    if "class_name" not in model_config:
        raise UserError(f"The JSON is not a Keras architecture: {_SAVE_HINT}.")
    return model_config


def _check_hdf5_arrays(file: h5py.File) -> None:
    """Reject links, external storage and virtual datasets, all of which can read other files.

    Also check the declared array sizes, which can far exceed the file size.
    """
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    if all(isinstance(link, h5py.HardLink) for link in links.values()):
        arrays = [node for name in links if isinstance(node := file[name], h5py.Dataset)]
        if not any(array.external or array.is_virtual for array in arrays):
            check_model_size(sum(array.nbytes for array in arrays), "The uncompressed weight data")
            weights = [array for array in arrays if "optimizer" not in array.name]
            check_network_size(parameter_count=sum(array.size or 0 for array in weights))
            return
    raise UserError(EXTERNAL_REFERENCE_MESSAGE)
