"""Schema inference for a CSV file: its delimiter, header, pixel columns and label column."""

import csv
import math
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.naming import (
    format_name_list,
    get_natural_sort_key,
    normalize_label,
    tokenize_name,
)
from mnist_demo.errors import UserError

MIN_PIXEL_COUNT = limits.MIN_IMAGE_SIZE**2
# In order of precedence. Commas and spaces may also be decimal separators and padding.
DELIMITERS = "\t;|, "
LABEL_COLUMN_NAMES = ("label", "labels", "class", "target", "y", "digit", "category", "character")
INDEX_COLUMN_NAMES = ("index", "idx", "id", "imageid", "unnamed", "row", "no", "nr")
MIN_PIXEL_ROW_CELLS = 20  # title rows and tables of other data have fewer

type Row = tuple[int, str]  # line number and text
type Column = tuple[str, ...]  # the cells of the sampled rows


class NoPixelColumnsError(UserError):
    """The table contains other data, like the sample_submission.csv in Kaggle's download."""


class CsvSchema(NamedTuple):
    """The structure of a CSV file with one image per row."""

    delimiter: str
    first_data_line_number: int
    header: list[str]
    column_count: int
    pixel_columns: range
    pixel_sort_indices: list[int] | None  # None if the pixel columns are already in order
    label_column: int | None
    warnings: list[str]


def split_cells(line: str, delimiter: str) -> list[str]:
    """Split `line` into stripped cells, and drop the trailing empty ones."""
    cells = [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_number(cell: str) -> float | None:
    """Parse a number with a decimal point or comma. Return None if `cell` is not numeric."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def infer_schema(sample_rows: list[Row], file_name: str) -> CsvSchema:
    """Infer the schema of a CSV file from a sample of its rows.

    Args:
        sample_rows: The first rows of the file, followed by rows from throughout it.
        file_name: The name to use in errors and warnings.
    """
    delimiter = _detect_delimiter(sample_rows)
    rows = [(line_number, split_cells(line, delimiter)) for line_number, line in sample_rows]
    if (max_cell_count := max((len(cells) for _, cells in rows), default=0)) < MIN_PIXEL_ROW_CELLS:
        raise NoPixelColumnsError(
            f"{file_name} is not a table with a column for each pixel: an image needs at least "
            f"{MIN_PIXEL_COUNT} columns; got {max_cell_count}."
        )
    warnings, header = [], []
    title_row_count = next(
        (index for index, (_, cells) in enumerate(rows) if not _is_title_row(cells)), 0
    )
    if title_row_count:
        title = " ".join(rows[0][1]).strip()[:40]
        last_line_number = rows[title_row_count - 1][0]
        warnings.append(
            f"Skipped the title of {file_name} ({title!r}), down to row {last_line_number}."
        )
    rows = rows[title_row_count:]
    if _is_header_row(rows[0][1]):
        header = rows.pop(0)[1]
    if not rows:
        raise UserError(f"{file_name} has a header but no rows of pixels.")

    column_count = len(header) or Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    # The parser reports rows of the wrong length later, when it reads the whole file.
    padded_rows = (cells + [""] * (column_count - len(cells)) for _, cells in rows)
    columns = list(zip(*padded_rows, strict=False))[:column_count]
    header_match = _locate_columns_by_header(header, columns, file_name)
    pixel_columns, label_column = header_match or _locate_columns_by_content(columns, file_name)
    if label_column is not None and not any(columns[label_column]):
        label_column = None
    unused_columns = [
        repr(header[index]) if header and header[index] else f"number {index + 1}"
        for index in range(column_count)
        if index not in pixel_columns and index != label_column and any(columns[index])
    ]
    if unused_columns:
        warnings.append(
            f"Columns of {file_name} that are neither pixels nor labels: "
            f"{format_name_list(unused_columns)}."
        )
    pixel_column_names = header[pixel_columns.start : pixel_columns.stop]
    return CsvSchema(
        delimiter=delimiter,
        first_data_line_number=rows[0][0],
        header=header,
        column_count=column_count,
        pixel_columns=pixel_columns,
        pixel_sort_indices=_get_pixel_sort_indices(pixel_column_names),
        label_column=label_column,
        warnings=warnings,
    )


def _detect_delimiter(sample_rows: list[Row]) -> str:
    for delimiter in DELIMITERS:
        if any(line.count(delimiter) >= MIN_PIXEL_COUNT - 1 for _, line in sample_rows):
            return delimiter
    return ","


def _is_mostly_text(cells: list[str]) -> bool:
    non_empty_cells = [cell for cell in cells if cell]
    return sum(parse_number(cell) is None for cell in non_empty_cells) * 2 >= len(non_empty_cells)


def _is_title_row(cells: list[str]) -> bool:
    non_empty_count = sum(map(bool, cells))
    return non_empty_count == 1 or (
        non_empty_count < MIN_PIXEL_ROW_CELLS and _is_mostly_text(cells)
    )


def _is_header_row(cells: list[str]) -> bool:
    # The default column names of pandas are 0, 1, 2..., possibly beside a few others.
    consecutive_count = sum(
        left.isdecimal() and right == str(int(left[:9]) + 1) for left, right in pairwise(cells)
    )
    return _is_mostly_text(cells) or consecutive_count > 0.9 * len(cells)


def _is_square_image(pixel_count: int) -> bool:
    return pixel_count >= MIN_PIXEL_COUNT and math.isqrt(pixel_count) ** 2 == pixel_count


def _get_name_pattern(column_name: str) -> str:
    """Replace the numbers in `column_name` with "#", so that all pixel columns share a pattern."""
    return re.sub(r"\d+", "#", column_name.lower()).lstrip("# ") or ("#" if column_name else "")


def _locate_columns_by_header(
    header: list[str], columns: list[Column], file_name: str
) -> tuple[range, int | None] | None:
    """Return the pixel and label column indices, or None if `header` does not identify them."""
    patterns = [_get_name_pattern(column_name) for column_name in header]
    pixel_pattern, pixel_column_count = Counter(patterns or [""]).most_common(1)[0]
    other_columns = [index for index, pattern in enumerate(patterns) if pattern != pixel_pattern]
    named_columns = [index for index in other_columns if patterns[index] in LABEL_COLUMN_NAMES]
    if not _is_square_image(pixel_column_count):
        if named_columns and pixel_column_count > MIN_PIXEL_ROW_CELLS:
            raise UserError(
                f"{file_name} must have a column for each pixel of a square grayscale image, "
                f"such as 784 for 28x28; got {pixel_column_count:,}."
            )
        return None
    first_pixel_column = patterns.index(pixel_pattern)
    pixel_columns = range(first_pixel_column, first_pixel_column + pixel_column_count)
    if any(index in pixel_columns for index in other_columns):
        raise UserError(
            f"{file_name} has other columns between its pixel columns: move them to either end."
        )
    candidates = (
        [index for index in named_columns if patterns[index] == "label"]
        or named_columns
        or [index for index in other_columns if _is_label_candidate(header[index], columns[index])]
    )
    if len(candidates) > 1:
        candidate_names = format_name_list([repr(header[index]) for index in candidates])
        raise UserError(
            f"The label column of {file_name} could be any of {candidate_names}: "
            "rename the correct one to 'label'."
        )
    return pixel_columns, candidates[0] if candidates else None


def _is_label_candidate(column_name: str, cells: Column) -> bool:
    has_index_name = "".join(tokenize_name(column_name)) in INDEX_COLUMN_NAMES
    return any(cells) and not has_index_name and not _is_index_column(cells)


def _locate_columns_by_content(columns: list[Column], file_name: str) -> tuple[range, int | None]:
    """Return the pixel and label column indices, inferred from the cell values."""
    start, stop = 0, len(columns)
    pixel_count = max(math.isqrt(stop) ** 2, MIN_PIXEL_COUNT)
    while stop - start > pixel_count:  # skip leading empty columns and index columns
        has_extra_column = stop - start > pixel_count + 1
        if any(columns[start]) and not _is_index_column(columns[start], has_extra_column):
            break
        start += 1
    if stop - start == pixel_count:
        return range(start, stop), None
    if stop - start != pixel_count + 1:
        raise UserError(
            f"{file_name} must have one label column, and a column for each pixel of a square "
            f"grayscale image, such as 784 for 28x28; got {len(columns):,} columns."
        )
    first_score, last_score = _score_label_column(columns[start]), _score_label_column(columns[-1])
    if min(first_score, last_score) > 0.7 * max(first_score, last_score):
        raise UserError(
            f"The labels of {file_name} could be its first column or its last: "
            "add a header that names one of them 'label'."
        )
    if first_score >= last_score:
        return range(start + 1, stop), start
    return range(start, stop - 1), stop - 1


def _is_index_column(cells: Column, has_extra_column: bool = False) -> bool:
    """Return whether `cells` are unique, as indices are and labels are not.

    In ten rows or fewer, labels may be unique too, so this also requires `has_extra_column`.
    """
    return len(set(cells)) == len(cells) and (has_extra_column or len(cells) > 10)


def _score_label_column(cells: Column) -> float:
    """Return the fraction of `cells` that are text or small positive integers.

    The alternative is a corner pixel, which is almost always 0. Variation breaks ties.
    """
    labels = [normalize_label(cell) for cell in cells]
    small_integers = {str(value) for value in range(1, limits.MAX_CLASS_COUNT + 1)}
    plausible_count = sum(
        label in small_integers or (label != "" and parse_number(label) is None) for label in labels
    )
    differing_count = sum(label != labels[0] for label in labels)
    return (plausible_count + 0.01 * differing_count) / len(labels)


def _get_pixel_sort_indices(column_names: list[str]) -> list[int] | None:
    """Return the permutation that undoes a lexicographic column sort (pixel10 before pixel2)."""
    if len({_get_name_pattern(column_name) for column_name in column_names}) != 1:
        return None
    sort_indices = sorted(
        range(len(column_names)),
        key=lambda index: get_natural_sort_key(column_names[index].lower()),
    )
    return None if sort_indices == sorted(sort_indices) else sort_indices
