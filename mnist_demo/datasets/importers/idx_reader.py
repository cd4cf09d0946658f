"""Reader for IDX files, recognized by their header and paired by name or by item count."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult
from mnist_demo.datasets.importers.naming import (
    ROLE_BY_TOKEN,
    format_name_list,
    infer_split_name,
    tokenize_name,
)
from mnist_demo.datasets.importers.pixel_normalization import normalize_pixels
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.datasets.mnist import IDX_DTYPE_BY_MAGIC, read_idx
from mnist_demo.errors import UserError

# The conventional end of a name. Browsers add " (1)" to a repeated download.
_SUFFIX_PATTERN = re.compile(r"[-_.]idx\d?([-_.](ubyte|int))?( ?\(\d+\))?(\.\w{1,3})?$", re.I)
MAX_SIBLING_COUNT = 1000  # headers read in one directory; conventional names come first

type FilesByRole = dict[str, list[SourceFile]]  # the role is "images" or "labels"


def select_files(files: list[SourceFile]) -> list[SourceFile]:
    """Return the files with an IDX header or name. Reading one with only the name reports why."""
    return [
        file
        for file in files
        if _SUFFIX_PATTERN.search(file.path.name) or file.read_head()[:4] in IDX_DTYPE_BY_MAGIC
    ]


def find_sibling_files(path: Path) -> list[Path]:
    """Return the other IDX files of the same dataset in the directory of `path`."""
    file = SourceFile.from_path(path)
    if not select_files([file]):
        return []
    sibling_paths = [other for other in path.parent.iterdir() if other != path and other.is_file()]
    sibling_paths.sort(key=lambda other: not _SUFFIX_PATTERN.search(other.name))
    siblings = select_files(list(map(SourceFile.from_path, sibling_paths[:MAX_SIBLING_COUNT])))
    matches = [other for other in siblings if _get_dataset_name(other) == _get_dataset_name(file)]
    is_unpaired = all(_get_role(other) == _get_role(file) for other in matches)
    if is_unpaired and not _SUFFIX_PATTERN.search(path.name):
        # The names differ in more than the role, so pair the files by item count.
        keys = {_get_count_and_split(other) for other in (file, *matches)}
        matches = [other for other in siblings if _get_count_and_split(other) in keys]
    return [path.with_name(match.name) for match in matches]


def read_files(files: list[SourceFile], import_result: ImportResult) -> None:
    """Add one batch per pair of image and label files to `import_result`."""
    warnings = import_result.warnings
    for files_by_role in _pair_files(files):
        file = files_by_role["images"][0]
        images = _read_deduplicated_array(files_by_role["images"], warnings)
        if images.shape[1] < limits.MIN_IMAGE_SIZE:
            raise UserError(
                f"The images in {file.name} must be at least {limits.MIN_IMAGE_SIZE} pixels wide; "
                f"got {images.shape[1]}."
            )
        label_array = _read_deduplicated_array(files_by_role["labels"], warnings)
        images = normalize_pixels(images, file.name, warnings)
        labels = [str(label) for label in label_array.tolist()]
        import_result.add_batch(ImageBatch(file.name, infer_split_name(file.path), images, labels))


def _get_dataset_name(file: SourceFile) -> str:
    """Return the file's name without its split, role and suffix."""
    tokens = tokenize_name(_SUFFIX_PATTERN.sub("", file.path.name).removesuffix(".gz"))
    return "-".join(
        token for token in tokens if token not in ROLE_BY_TOKEN and not infer_split_name(token)
    )


def _get_count_and_split(file: SourceFile) -> tuple[int, str | None]:
    """Return the item count and the split name, since QMNIST's two splits are equally large."""
    return int.from_bytes(file.read_head()[4:8]), infer_split_name(file.path)


def _get_role(file: SourceFile) -> str:
    magic = file.read_head()[:4]
    if magic not in IDX_DTYPE_BY_MAGIC:
        _read_array(file)  # raises the cause
    return "images" if magic[3] == 3 else "labels"


def _group_files(
    files: list[SourceFile], get_key: Callable[[SourceFile], Hashable]
) -> list[FilesByRole]:
    groups: dict[Hashable, FilesByRole] = defaultdict(lambda: defaultdict(list))
    for file in files:
        groups[get_key(file)][_get_role(file)].append(file)
    return list(groups.values())


def _pair_files(files: list[SourceFile]) -> list[FilesByRole]:
    """Group each image file with its label file, and check that they are of one dataset."""
    groups = _group_files(
        files, lambda file: (_get_dataset_name(file), infer_split_name(file.path))
    )
    incomplete_groups = [group for group in groups if len(group) == 1]
    if not incomplete_groups:
        if len(names := {_get_dataset_name(file) or "no prefix" for file in files}) > 1:
            raise UserError(
                "The source contains IDX files of several datasets "
                f"({format_name_list(sorted(names))}): import one at a time."
            )
        return groups
    groups = _group_files(files, _get_count_and_split)
    if all(len(group) == 2 for group in groups):
        return groups
    [(role, [file, *_])] = incomplete_groups[0].items()
    missing_role = "labels" if role == "images" else "images"
    raise UserError(f"{file.name} has no matching {missing_role} file in its directory.")


def _read_deduplicated_array(copies: list[SourceFile], warnings: list[str]) -> np.ndarray:
    """Read files that must be identical: torchvision stores each both gzipped and uncompressed."""
    original, *duplicates = copies
    array = _read_array(original)
    for duplicate in duplicates:
        if not np.array_equal(array, _read_array(duplicate)):
            raise UserError(
                f"{original.name} and {duplicate.name} differ: import one dataset at a time."
            )
        warnings.append(f"Skipped {duplicate.name}, which is a copy of {original.name}.")
    return array


def _read_array(file: SourceFile) -> np.ndarray:
    with file.open() as stream:
        array = read_idx(stream, file.name, limits.MAX_IMAGE_COUNT)
    # QMNIST follows each label with the writer and other metadata.
    return array[:, :1].ravel() if array.ndim == 2 else array
