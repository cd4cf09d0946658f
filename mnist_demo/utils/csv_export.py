"""Format CSV files so that a spreadsheet does not interpret text as a formula or a value."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# A spreadsheet configured with another delimiter also starts a cell at a semicolon or a tab.
_FORMULA_START_PATTERN = re.compile(r'(^|[;\t\n])(?=[ "]*[=+\-@＝＋－＠])')
_NUMBER_PATTERN = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_AUTO_CONVERTED_PATTERN = re.compile(
    r"\d|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ .-]*\d", re.I
)


def format_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Return `header` and `rows` as CSV text, with formulas escaped."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_escape_formula, header))
    writer.writerows(map(_escape_formula, row) for row in rows)
    return buffer.getvalue()


def escape_as_text(name: str) -> str:
    """Escape a `name` such as 007, 1e5 or May-2, which a spreadsheet parses as a number or date."""
    return f"'{name}" if _AUTO_CONVERTED_PATTERN.match(name) else name


def format_kaggle_csv(labels: Sequence[str]) -> str:
    """Return a submission file for Kaggle's Digit Recognizer, whose image IDs start at 1."""
    return format_csv(("ImageId", "Label"), enumerate(labels, 1))


def _escape_formula(cell: object) -> object:
    """Prefix each formula in `cell` with an apostrophe, so that it is displayed, not evaluated."""
    if not isinstance(cell, str) or _NUMBER_PATTERN.fullmatch(cell):
        return cell
    return _FORMULA_START_PATTERN.sub(r"\1'", re.sub(r"\r\n?", "\n", cell))
