"""Three parsers from CSV rows to pixel values and labels, fastest first.

The two vectorized parsers return None on irregular input, so only the last one reports errors.
"""

import numpy as np

from mnist_demo.datasets.importers.csv_schema import CsvSchema, Row, parse_number, split_cells
from mnist_demo.errors import UserError

# Values of shape (row_count, pixel_count), and the raw label cells.
type ParsedRows = tuple[np.ndarray, list[str]]


def parse_rows_vectorized(lines: list[str], schema: CsvSchema) -> ParsedRows | None:
    """Parse well-formed `lines` with NumPy. Return None if any of them is irregular."""
    return _parse_integer_rows(lines, schema) or _parse_float_rows(lines, schema)


def parse_rows_by_cell(rows: list[Row], schema: CsvSchema, file_name: str) -> ParsedRows:
    """Parse any unambiguous `rows`, slowly. Raise `UserError` at the first invalid one."""
    values, labels = np.empty((len(rows), len(schema.pixel_columns)), np.float64), []
    for row_index, (line_number, line) in enumerate(rows):
        location = f"Row {line_number:,} of {file_name}"
        cells = split_cells(line, schema.delimiter)
        # A trailing empty cell still has its delimiter, whereas a missing cell has none.
        if (
            line.count(schema.delimiter) < schema.column_count - 1
            or not schema.pixel_columns.stop <= len(cells) <= schema.column_count
        ):
            raise UserError(
                f"{location} must have {schema.column_count:,} values; got {len(cells):,}."
            )
        pixels = [parse_number(cells[column_index]) for column_index in schema.pixel_columns]
        if None in pixels:
            column_index = schema.pixel_columns[pixels.index(None)]
            content = repr(cells[column_index][:20]) if cells[column_index] else "an empty cell"
            raise UserError(
                f"{location} has {content} in column {column_index + 1}; expected a pixel value."
            )
        values[row_index] = pixels
        if schema.label_column is not None:
            labels.append(_get_cell(cells, schema.label_column))
    return values, labels


def _parse_integer_rows(lines: list[str], schema: CsvSchema) -> ParsedRows | None:
    """Parse the common case, unquoted integers up to 255, with array operations on the bytes."""
    delimiter, label_column = schema.delimiter, schema.label_column
    pixel_count = len(schema.pixel_columns)
    leading_count = schema.pixel_columns.start
    trailing_count = schema.column_count - schema.pixel_columns.stop
    pixel_texts, labels = [], []
    for line in lines:
        *leading_cells, remainder = line.rstrip(delimiter + "\n").split(delimiter, leading_count)
        pixel_text, *trailing_cells = remainder.rsplit(delimiter, trailing_count)
        if (
            len(leading_cells) + len(trailing_cells) != leading_count + trailing_count
            or '"' in line
        ):
            return None
        pixel_texts.append(pixel_text)
        if label_column is not None:
            labels.append(
                leading_cells[label_column]
                if label_column < leading_count
                else trailing_cells[label_column - schema.column_count]
            )

    # Pad with three newlines, so that every offset has three preceding bytes.
    characters = np.frombuffer("\n".join(["\n\n", *pixel_texts, ""]).encode(), np.uint8)
    digits = characters - np.uint8(ord("0"))
    is_digit = digits < 10
    digits *= is_digit
    cell_end_offsets = np.flatnonzero(~is_digit[3:])
    is_well_formed = (
        len(cell_end_offsets) == len(lines) * pixel_count
        and np.count_nonzero(characters == ord(delimiter)) == len(lines) * (pixel_count - 1)
        and (characters[3:][cell_end_offsets[pixel_count - 1 :: pixel_count]] == ord("\n")).all()
        # Every cell has at least one digit, and at most three.
        and (is_digit[3:] | is_digit[2:-1]).all()
        and not (is_digit[3:] & is_digit[2:-1] & is_digit[1:-2] & is_digit[:-3]).any()
    )
    if not is_well_formed:
        return None
    ones, tens, hundreds = digits[2:-1], digits[1:-2], digits[:-3] * is_digit[1:-2]
    values = (ones + tens * np.uint8(10) + hundreds * np.uint16(100)).take(cell_end_offsets)
    if values.max() > 255:
        return None
    return values.astype(np.uint8).reshape(-1, pixel_count), labels


def _parse_float_rows(lines: list[str], schema: CsvSchema) -> ParsedRows | None:
    """Parse numbers in any notation, padded or quoted, with `np.loadtxt`."""
    delimiter, pixel_columns = schema.delimiter, schema.pixel_columns
    if delimiter == " ":  # aligned columns are separated by runs of spaces
        lines = [" ".join(line.split()) for line in lines]
    first_line_cell_count = 0 if '"' in lines[0] else lines[0].count(delimiter) + 1
    column_count = max(schema.column_count, first_line_cell_count)
    # The three fields must cover the whole row, so NumPy validates the row length too.
    row_dtype = [
        ("leading", object, pixel_columns.start),
        ("pixels", np.float32, len(pixel_columns)),
        ("trailing", object, column_count - pixel_columns.stop),
    ]
    normalized_lines = lines if delimiter == "," else [line.replace(",", ".") for line in lines]
    try:
        table = np.loadtxt(
            normalized_lines, row_dtype, delimiter=delimiter, quotechar='"', comments=None, ndmin=1
        )
    except ValueError:
        return None
    extra_cells = table["trailing"][:, schema.column_count - pixel_columns.stop :]
    if len(table) != len(lines) or any(cell.strip() for cell in extra_cells.flat):
        return None
    if (label_column := schema.label_column) is None:
        return table["pixels"], []
    non_pixel_cells = np.hstack([table["leading"], table["trailing"]])
    label_index = label_column - (len(pixel_columns) if label_column >= pixel_columns.stop else 0)
    labels = non_pixel_cells[:, label_index].tolist()
    if any('"' in cell or ("." in cell and parse_number(cell) is None) for cell in set(labels)):
        # NumPy does not unquote a padded cell, and a period in a text label may have been a comma.
        labels = [_get_cell(split_cells(line, delimiter), label_column) for line in lines]
    return table["pixels"], labels


def _get_cell(cells: list[str], column_index: int) -> str:
    return cells[column_index] if column_index < len(cells) else ""
