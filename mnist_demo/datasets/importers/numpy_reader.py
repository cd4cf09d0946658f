"""Reader for Keras-style .npz archives and for .npy files. It never unpickles."""

import math
import os
import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult
from mnist_demo.datasets.importers.naming import (
    ROLE_BY_TOKEN,
    format_name_list,
    infer_split_name,
    normalize_label,
    normalize_name,
    tokenize_name,
)
from mnist_demo.datasets.importers.npy_parsing import load_array, read_shape
from mnist_demo.datasets.importers.pixel_normalization import PixelAccumulator
from mnist_demo.datasets.importers.source_files import FileCollector, SourceFile
from mnist_demo.errors import UserError

CLASS_NAME_ARRAY_NAMES = ("classes", "class_names", "label_names", "target_names")
METADATA_ARRAY_NAMES = (*CLASS_NAME_ARRAY_NAMES, "framing", "credit")
CHUNK_IMAGE_COUNT = 5000

type FilePair = dict[str, SourceFile]  # by role: "images" or "labels"


def select_files(files: list[SourceFile]) -> list[SourceFile]:
    """Return the .npz and .npy files."""
    return [file for file in files if file.suffix in (".npz", ".npy")]


def read_files(files: list[SourceFile], import_result: ImportResult) -> None:
    """Add one batch per pair of image and label arrays to `import_result`."""
    if _is_one_file_per_class(files):
        return _read_class_files(files, import_result)
    pairs: dict[tuple[str | None, ...], FilePair] = defaultdict(dict)
    unused_names = []
    with FileCollector() as collector:
        for file in files:
            # An .npz file is a zip of .npy files.
            array_files = collector.open_zip(file, file.path) if file.suffix == ".npz" else [file]
            for array_file in array_files:
                role = _infer_role(array_file, is_only_array=len(array_files) == 1)
                if array_file.path.stem in METADATA_ARRAY_NAMES:
                    _read_metadata(array_file, import_result)
                elif role and role not in (pair := pairs[_get_pair_key(array_file)]):
                    pair[role] = array_file
                else:
                    unused_names.append(array_file.name)
        if not pairs:
            raise UserError(f"{files[0].name} has no arrays named like x_train and y_train.")
        _read_pairs(list(pairs.values()), import_result)
    if unused_names:
        import_result.warnings.append(
            f"Skipped arrays that are neither images nor labels: {format_name_list(unused_names)}."
        )
    return None


def _is_one_file_per_class(files: list[SourceFile]) -> bool:
    """Return whether `files` are loose arrays named after classes, not like x_train or y_train."""
    if (
        len(files) < 2
        or any(file.suffix != ".npy" for file in files)
        or all(infer_split_name(file.path.stem) for file in files)
    ):
        return False
    # In an alphabet, y.npy holds images. Even a one-hot label has fewer values than an image.
    return all(
        math.prod(read_shape(file)[1:]) > limits.MAX_CLASS_COUNT
        for file in files
        if _infer_role(file, is_only_array=False) == "labels"
    )


def _get_class_names(files: list[SourceFile]) -> list[str]:
    """Return the names of `files` without a shared prefix, such as "full_numpy_bitmap_"."""
    stems = [normalize_name(unquote(Path(file.name.removesuffix(".gz")).stem)) for file in files]
    prefix = re.sub(r"[^-_/]*$", "", os.path.commonprefix(stems))  # noqa: RUF071
    # Two classes can share a word by chance, as hot_dog and hot_tub do.
    if len(set(stems)) == 2 and len(tokenize_name(prefix)) == 1:
        prefix = ""
    return [normalize_label(stem.removeprefix(prefix)) for stem in stems]


def _read_class_files(files: list[SourceFile], import_result: ImportResult) -> None:
    class_names = _get_class_names(files)
    if (class_count := len(set(class_names))) > limits.MAX_CLASS_COUNT:
        raise UserError(
            f"There is a file for each of {class_count:,} classes; "
            f"the limit is {limits.MAX_CLASS_COUNT}."
        )
    max_count = limits.MAX_IMAGE_COUNT // len(files)
    for file, class_name in zip(files, class_names, strict=True):
        images = _read_images(file, import_result, max_count)
        labels = [class_name] * len(images)
        # Only a directory names the split, since "train" can be a class.
        split_name = infer_split_name(file.path.parent)
        import_result.add_batch(ImageBatch(file.name, split_name, images, labels))


def _read_pairs(pairs: list[FilePair], import_result: ImportResult) -> None:
    skip_messages = []
    for pair in pairs:
        if "images" not in pair:
            raise UserError(f"{pair['labels'].name} has no matching array of images.")
        file_name = pair["images"].name
        if "labels" not in pair:
            skip_messages.append(f"{file_name} has no labels, so it cannot be imported.")
            continue
        labels = _read_labels(pair["labels"])
        images = _read_images(pair["images"], import_result)
        import_result.add_batch(ImageBatch(file_name, infer_split_name(file_name), images, labels))
    if skip_messages and not import_result.batches:
        raise UserError(skip_messages[0])
    import_result.warnings += skip_messages


def _infer_role(array_file: SourceFile, is_only_array: bool) -> str | None:
    """Return "images" or "labels" from the array's name or, as in KMNIST, its archive's name."""
    path = array_file.path
    name = path.parent.name if is_only_array and path.stem == "arr_0" else path.stem
    if roles := {ROLE_BY_TOKEN[token] for token in tokenize_name(name) if token in ROLE_BY_TOKEN}:
        return "labels" if "labels" in roles else "images"
    return {"arr_0": "images", "arr_1": "labels"}.get(path.stem)


def _get_pair_key(array_file: SourceFile) -> tuple[str | None, ...]:
    """Return the split name and the name tokens that an image array shares with its labels."""
    name = re.sub(r"/arr_[01]\.npy$", ".npy", array_file.name)
    shared_tokens = (
        token
        for token in tokenize_name(name)
        if token not in ROLE_BY_TOKEN and not infer_split_name(token)
    )
    return infer_split_name(name), *shared_tokens


def _read_images(
    file: SourceFile, import_result: ImportResult, max_count: int = limits.MAX_IMAGE_COUNT
) -> ImageArray:
    array = load_array(file)
    image_shape = tuple(length for length in array.shape[1:] if length != 1)
    size = math.isqrt(math.prod(image_shape))
    is_square = size >= limits.MIN_IMAGE_SIZE and image_shape in ((size, size), (size * size,))
    if not is_square or array.dtype.kind not in "buif":
        raise UserError(
            f"{file.name} must contain square grayscale images, such as 28x28; "
            f"got {array.dtype.name} of shape {array.shape}."
        )
    if len(array) > max_count:
        import_result.warnings.append(
            f"Read the first {max_count:,} of the {len(array):,} images in {file.name}, to stay "
            f"within the limit of {limits.MAX_IMAGE_COUNT:,}."
        )
        array = array[:max_count]
    if import_result.framing and array.dtype == np.uint8:
        # Only `export_npz` writes the framing, and its output must import unchanged.
        return array.reshape(-1, size, size)
    accumulator = PixelAccumulator(file.name, "image", size * size)
    for start in range(0, len(array), CHUNK_IMAGE_COUNT):
        chunk = array[start : start + CHUNK_IMAGE_COUNT].reshape(-1, size * size)
        accumulator.add_chunk(chunk, range(start, len(array)))
    return accumulator.build_images(import_result.warnings)


def _read_labels(file: SourceFile) -> list[str]:
    array = load_array(file)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and array.size and array.dtype.kind in "buif":
        is_one_hot = ((array == 1).sum(axis=1) == 1) & ((array != 0).sum(axis=1) == 1)
        if not is_one_hot.all():
            raise UserError(f"Label {is_one_hot.argmin():,} of {file.name} is not one-hot.")
        array = array.argmax(axis=1)
    if array.ndim != 1 or array.dtype.kind not in "buifSU":
        raise UserError(
            f"{file.name} must contain one label per image; "
            f"got {array.dtype.name} of shape {array.shape}."
        )
    unique_values, inverse_indices = np.unique(array, return_inverse=True)
    unique_labels = [normalize_label(text) for text in _convert_to_strings(unique_values)]
    labels = [unique_labels[index] for index in inverse_indices.tolist()]
    for missing_label in {"", "nan"}.intersection(unique_labels):
        raise UserError(f"Label {labels.index(missing_label):,} of {file.name} is missing.")
    return labels


def _convert_to_strings(array: np.ndarray) -> list[str]:
    return [
        value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for value in array.ravel().tolist()
    ]


def _read_metadata(file: SourceFile, import_result: ImportResult) -> None:
    """Read one of the arrays that `export_npz` adds to the Keras format."""
    array = load_array(file)
    if array.size > limits.MAX_CLASS_COUNT:
        raise UserError(
            f"{file.name} has {array.size:,} names; the limit is {limits.MAX_CLASS_COUNT}."
        )
    values = _convert_to_strings(array)
    match file.path.stem, values:
        case "credit", _:
            import_result.credit = " ".join(values)
        case "framing", ["digit"]:
            import_result.framing, import_result.needs_content_checks = "digit", False
        case "framing", ["object"]:
            import_result.framing, import_result.needs_content_checks = "object", False
        case "framing", _:
            raise UserError(
                f"{file.name} must be 'digit' or 'object'; got {' '.join(values)[:40]!r}."
            )
        case _:
            class_names = {str(label): name for label, name in enumerate(values)}
            if import_result.class_names not in ({}, class_names):
                raise UserError(
                    f"{file.name} names other classes ({format_name_list(values)}) than an "
                    "earlier file: import one dataset at a time."
                )
            import_result.class_names = class_names
