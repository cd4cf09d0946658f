"""Reader for CSV and other delimited text: one image per row, as its pixels and a label."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import batched, islice

from mnist_demo.array_types import ImageArray
from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult, check_image_count
from mnist_demo.datasets.importers.csv_parsing import parse_rows_by_cell, parse_rows_vectorized
from mnist_demo.datasets.importers.csv_schema import (
    MIN_PIXEL_COUNT,
    CsvSchema,
    NoPixelColumnsError,
    Row,
    infer_schema,
    split_cells,
)
from mnist_demo.datasets.importers.naming import infer_split_name, normalize_label
from mnist_demo.datasets.importers.pixel_normalization import PixelAccumulator
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.errors import UserError
from mnist_demo.preprocessing.image_io import IMAGE_SUFFIXES

CHUNK_ROW_COUNT = 40  # small enough that each chunk reuses the last one's memory, in the CPU cache
SAMPLE_ROW_COUNT = 128
MIN_NUMERIC_ROW_LENGTH = 12  # characters; a short table is selected only to explain its rejection
MISSING_LABELS = {"", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "?", "-"}


def select_files(files: list[SourceFile]) -> list[SourceFile]:
    """Return the .csv and .tsv files, else the .txt and .tab files and any with numeric rows."""
    return (
        [file for file in files if file.suffix in (".csv", ".tsv")]
        or [
            file
            for file in files
            if file.suffix in (".txt", ".tab") or _has_numeric_row(file, 2 * MIN_PIXEL_COUNT - 1)
        ]
        or [file for file in files if _has_numeric_row(file, MIN_NUMERIC_ROW_LENGTH)]
    )


def read_files(files: list[SourceFile], import_result: ImportResult) -> None:
    """Add one batch per labeled table to `import_result`, and a warning for each other table."""
    unlabeled_messages, non_pixel_messages = [], []
    for file in files:
        try:
            schema = infer_schema(_sample_rows(file), file.name)
        except NoPixelColumnsError as error:
            non_pixel_messages.append(str(error))
            continue
        if schema.label_column is None:
            unlabeled_messages.append(
                f"{file.name} has no label column, so it cannot be imported, "
                "though 'mnist-demo predict' can read it."
            )
            continue
        images, labels = _read_table(file, schema, import_result.warnings)
        import_result.add_batch(ImageBatch(file.name, infer_split_name(file.path), images, labels))
    skip_messages = unlabeled_messages + non_pixel_messages
    if not import_result.batches:
        raise (UserError if unlabeled_messages else NoPixelColumnsError)(skip_messages[0])
    import_result.warnings += skip_messages


def read_images(file: SourceFile) -> ImageArray:
    """Return one image per row of `file`, at its stored size, ignoring any label column."""
    schema = infer_schema(_sample_rows(file), file.name)
    images, _ = _read_table(file, schema._replace(label_column=None), warnings=[])
    return images


def _has_numeric_row(file: SourceFile, min_length: int) -> bool:
    pattern = rb"(?m)^[-+.eE\d\t;|, ]{%d}" % min_length
    return file.suffix not in IMAGE_SUFFIXES and bool(re.search(pattern, file.read_head()))


def _iterate_rows(file: SourceFile) -> Iterator[Row]:
    """Yield the rows of `file` that have a non-empty cell."""
    for line_number, line in file.iterate_lines():
        # Empty lines count toward the limit, which bounds the time spent on a file of them.
        # The factor of 2 allows one empty line after each row.
        if line_number > 2 * limits.MAX_IMAGE_COUNT + SAMPLE_ROW_COUNT:
            raise UserError(
                f"{file.name} exceeds the limit of {limits.MAX_IMAGE_COUNT:,} rows; "
                f"got at least {line_number:,} lines."
            )
        if line.lstrip(' \t,;|"\n\xa0\x1a'):
            yield line_number, line


def _sample_rows(file: SourceFile) -> list[Row]:
    """Return the first rows and an evenly spaced sample of the others, and check the row count.

    The first rows alone are not representative: in a table sorted by class, they share one label.
    """
    rows = _iterate_rows(file)
    first_rows = list(islice(rows, SAMPLE_ROW_COUNT // 4))
    header_length = max((len(line) for _, line in first_rows if "label" in line.lower()), default=0)
    has_label_header = header_length > 2 * MIN_PIXEL_COUNT
    min_row_length = min((len(line) for _, line in first_rows[-2:]), default=0)
    is_within_limit = (
        file.size < min_row_length * limits.MAX_IMAGE_COUNT and file.path.suffix.lower() != ".gz"
    )
    if has_label_header and is_within_limit:  # the common case needs no full scan
        return first_rows
    sampled_rows: list[Row] = []
    stride, file_name = 1, file.name
    for row_index, row in enumerate(rows):
        check_image_count(row_index, file_name)
        if row_index % stride == 0:
            sampled_rows.append(row)
            if len(sampled_rows) == SAMPLE_ROW_COUNT:
                sampled_rows, stride = sampled_rows[::2], stride * 2
    return first_rows + sampled_rows


def _read_table(
    file: SourceFile, schema: CsvSchema, warnings: list[str]
) -> tuple[ImageArray, list[str]]:
    warnings += schema.warnings
    accumulator = PixelAccumulator(file.name, "row", len(schema.pixel_columns))
    labels: list[str] = []
    line_numbers: list[int] = []
    normalize_label_cached = lru_cache(maxsize=1000)(normalize_label)
    data_rows = (row for row in _iterate_rows(file) if row[0] >= schema.first_data_line_number)
    for rows in map(list, batched(data_rows, CHUNK_ROW_COUNT, strict=False)):
        parsed_rows = parse_rows_vectorized([line for _, line in rows], schema)
        if parsed_rows is None:
            rows = _drop_repeated_headers(rows, schema, file.name, warnings)
            parsed_rows = parse_rows_by_cell(rows, schema, file.name)
        values, label_cells = parsed_rows
        if schema.pixel_sort_indices:
            values = values[:, schema.pixel_sort_indices]
        chunk_line_numbers = [line_number for line_number, _ in rows]
        accumulator.add_chunk(values, chunk_line_numbers)
        labels += map(normalize_label_cached, label_cells)
        line_numbers += chunk_line_numbers
        check_image_count(len(line_numbers), file.name)
    if schema.label_column is not None:
        _validate_labels(labels, line_numbers, file.name)
    return accumulator.build_images(warnings), labels


def _validate_labels(labels: list[str], line_numbers: list[int], file_name: str) -> None:
    label_counts = Counter(labels)
    # Among text labels, "null" and "NA" may be classes: a German zero and a Japanese syllable.
    has_integer_labels = all(label.isdecimal() for label in label_counts.keys() - MISSING_LABELS)
    if missing_labels := label_counts.keys() & (MISSING_LABELS if has_integer_labels else {""}):
        line_number = line_numbers[min(labels.index(label) for label in missing_labels)]
        raise UserError(f"Row {line_number:,} of {file_name} has no label.")
    text_labels = [label for label in label_counts if not label.isdecimal()]
    if (
        text_labels
        and all(label_counts[label] == 1 for label in text_labels)
        and len(text_labels) < len(labels) / 10
    ):
        raise UserError(
            f"Row {line_numbers[labels.index(text_labels[0])]:,} of {file_name} is labeled "
            f"{text_labels[0][:20]!r}, but the other labels are integers."
        )


def _drop_repeated_headers(
    rows: list[Row], schema: CsvSchema, file_name: str, warnings: list[str]
) -> list[Row]:
    """Remove the header rows that concatenating several files leaves among the data."""
    data_rows = []
    for line_number, line in rows:
        if schema.header and split_cells(line.lstrip("\ufeff"), schema.delimiter) == schema.header:
            warnings.append(
                f"Skipped row {line_number:,} of {file_name}, which repeats the header."
            )
        else:
            data_rows.append((line_number, line))
    return data_rows
