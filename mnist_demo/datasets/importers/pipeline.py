"""The import pipeline: detect the format, read and validate everything, and return a preview."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, Framing, ImageArray
from mnist_demo.datasets.dataset import Split
from mnist_demo.datasets.importers import (
    csv_reader,
    emnist,
    idx_reader,
    image_directory_reader,
    numpy_reader,
    unipen_reader,
)
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult
from mnist_demo.datasets.importers.class_names import resolve_class_names
from mnist_demo.datasets.importers.consistency import check_single_dataset
from mnist_demo.datasets.importers.csv_schema import NoPixelColumnsError
from mnist_demo.datasets.importers.framing_detection import (
    infer_framing_from_fill,
    infer_framing_from_size,
    sample_evenly,
)
from mnist_demo.datasets.importers.naming import (
    format_name_list,
    get_natural_sort_key,
    normalize_name,
)
from mnist_demo.datasets.importers.orientation import correct_orientation
from mnist_demo.datasets.importers.resizing import resize_images
from mnist_demo.datasets.importers.source_files import FileCollector, SourceFile
from mnist_demo.datasets.importers.splits import build_splits
from mnist_demo.errors import UserError

CSV_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")

# In order of precedence. Each has select_files(files) and read_files(files, import_result).
READERS = (idx_reader, numpy_reader, unipen_reader, csv_reader, image_directory_reader)


@dataclass(frozen=True)
class ImportPreview:
    """A validated dataset that has not been saved."""

    classes: tuple[str, ...]
    splits: dict[str, Split]  # train, validation and test, all non-empty
    framing: Framing
    credit: str
    warnings: tuple[str, ...]  # one sentence per inference, conversion or skipped input

    @property
    def image_count(self) -> int:
        return sum(len(split.labels) for split in self.splits.values())


def read_dataset_source(
    path: Path, framing: Framing | None = None, classes: Sequence[str] | None = None
) -> ImportPreview:
    """Read and validate a dataset in any supported format, without saving it.

    Args:
        path: A file, a zip or a directory.
        framing: "digit" or "object". If None, it is inferred from the images.
        classes: Names for integer labels, in ascending label order.

    Example:
        >>> preview = read_dataset_source(Path("train.csv"))
        >>> save_dataset("kaggle", preview.classes, preview.splits, preview.framing)
    """
    import_result = _run_reader(path, framing)
    batches, warnings = import_result.batches, import_result.warnings
    framing = framing or import_result.framing or _infer_framing(batches)
    for index, batch in enumerate(batches):
        images = resize_images(batch.images, framing, batch.source_name, warnings)
        batches[index] = batch._replace(images=images)
    if import_result.needs_content_checks:
        correct_orientation(import_result)
        check_single_dataset(batches)
    class_name_by_label = resolve_class_names(import_result, classes, framing)
    splits = build_splits(batches, list(class_name_by_label), warnings)
    class_names = tuple(class_name_by_label.values())
    for split_name, split in splits.items():
        class_sizes = np.bincount(split.labels, minlength=len(class_names))
        if absent_names := [repr(class_names[label]) for label in np.flatnonzero(class_sizes == 0)]:
            warnings.append(
                f"The {split_name} split has no image of {format_name_list(absent_names)}."
            )
    return ImportPreview(class_names, splits, framing, import_result.credit, tuple(warnings))


def read_csv_images(path: Path) -> ImageArray:
    """Return one image per row of the CSV file at `path`, in order, ignoring any labels."""
    images = csv_reader.read_images(SourceFile.from_path(path))
    batch = ImageBatch(path.name, None, images, labels=())
    framing = _infer_framing([batch])
    images = resize_images(images, framing, path.name, warnings=[])
    import_result = ImportResult([batch._replace(images=images)])
    if framing == "digit":  # without labels, a transposed shoe matches a 1
        correct_orientation(import_result)
    return import_result.batches[0].images


def _infer_framing(batches: list[ImageBatch]) -> Framing:
    size = max((batch.images for batch in batches), key=len).shape[1]
    # One file may hold only one class, so sample all of them.
    images = np.concatenate(
        [sample_evenly(batch.images) for batch in batches if batch.images.shape[1] == size]
    )
    return (infer_framing_from_size if size == IMAGE_SIZE else infer_framing_from_fill)(images)


def _run_reader(path: Path, framing: Framing | None) -> ImportResult:
    import_result = ImportResult()
    with FileCollector() as collector:
        for source_path in (path, *_find_related_files(path)):
            collector.add_path(source_path)
        files = sorted(
            collector.files, key=lambda file: get_natural_sort_key(normalize_name(file.name))
        )
        reader, selected_files = _select_reader(files)
        if reader in (image_directory_reader, unipen_reader):  # other formats are already framed
            import_result.framing, import_result.needs_content_checks = framing, False
        _check_readable(selected_files)
        emnist.check_single_variant(selected_files)
        try:
            reader.read_files(selected_files, import_result)
        except NoPixelColumnsError:
            _check_readable(files)  # the images may be in a file that could not be opened
            raise
        used_names = {file.name for file in selected_files}
        if mapping_name := emnist.get_mapping_file_name(selected_files[0].name):
            import_result.credit = import_result.credit or emnist.CREDIT
            if mapping_files := [file for file in files if file.path.name.lower() == mapping_name]:
                import_result.class_names = emnist.read_mapping(mapping_files[0])
                used_names.add(mapping_files[0].name)
    if not import_result.batches:
        raise UserError(f"There are no images in {selected_files[0].name}.")
    if reader is not image_directory_reader and len(used_names) > 1:
        source_names = ", ".join(batch.source_name for batch in import_result.batches)
        import_result.warnings.insert(0, f"Read {source_names}.")
    skipped_names = {
        "other files": [file.name for file in files if file.name not in used_names],
        "hidden and system files": sorted(collector.ignored_files),
        "empty directories": sorted(collector.empty_directories),
    }
    import_result.warnings += [
        f"Skipped {category}: {format_name_list(names)}."
        for category, names in skipped_names.items()
        if names
    ]
    return import_result


def _find_related_files(path: Path) -> list[Path]:
    """Return the IDX files and the EMNIST mapping file that belong with the file at `path`."""
    if not path.is_file():
        return []
    related_paths = idx_reader.find_sibling_files(path)
    mapping_path = path.with_name(emnist.get_mapping_file_name(path.name) or path.name)
    if mapping_path != path and mapping_path.is_file():
        related_paths.append(mapping_path)
    return related_paths


def _select_reader(files: list[SourceFile]) -> tuple[ModuleType, list[SourceFile]]:
    """Return the reader for `files`, and the files that are in its format."""
    image_files = image_directory_reader.select_files(files)
    # Image directories often include a metadata table, and a table may include a preview image.
    if len({file.path.parent for file in image_files}) > 1:
        return image_directory_reader, image_files
    for reader in READERS:
        if selected_files := reader.select_files(files):
            return reader, selected_files
    if not files:
        raise UserError("There are no files to import.")
    if files[0].suffix in WORKBOOK_SUFFIXES:
        raise UserError(f"{files[0].name} is a workbook: save it as CSV UTF-8 first.")
    _check_readable(files)
    raise UserError(
        "The source has no file in a supported format (a table, IDX, NumPy, UNIPEN or images); "
        f"got {format_name_list([file.name for file in files])}."
    )


def _check_readable(files: list[SourceFile]) -> None:
    """Raise the cause, if one of the largest files is corrupt or in a known unreadable format."""
    for file in sorted(files, key=lambda file: -file.size)[:10]:
        with file.open():
            pass
