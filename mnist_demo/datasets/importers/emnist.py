"""EMNIST's published file names, and the mapping file that names its classes."""

import re

from mnist_demo.datasets.importers.naming import format_name_list
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.errors import UserError

CREDIT = "G. Cohen, S. Afshar, J. Tapson, A. van Schaik, EMNIST, arXiv:1702.05373"
_FILE_NAME_PATTERN = re.compile(
    r"(?:^|/)(emnist[-_](?:digits|letters|balanced|byclass|bymerge|mnist))[^/]*$"
)


def parse_variant(file_name: str) -> str | None:
    """Return the EMNIST variant in a published file name, such as "emnist-letters", or None."""
    match = _FILE_NAME_PATTERN.search(file_name.lower())
    return match[1] if match else None


def get_mapping_file_name(file_name: str) -> str | None:
    """Return the name of the mapping file for an EMNIST file, or None for any other file."""
    return f"{variant}-mapping.txt" if (variant := parse_variant(file_name)) else None


def check_single_variant(files: list[SourceFile]) -> None:
    """Raise `UserError` if `files` belong to more than one EMNIST variant."""
    variants = sorted({variant for file in files if (variant := parse_variant(file.name))})
    if len(variants) > 1:
        raise UserError(
            f"The source contains several datasets ({format_name_list(variants)}): "
            "import one at a time."
        )


def read_mapping(file: SourceFile) -> dict[str, str]:
    """Return the class name of each label. The line "10 65" maps label 10 to chr(65), "A"."""
    class_names = {}
    for line_number, line in file.iterate_lines():
        if not line.strip():
            continue
        try:
            label, code_point = map(int, line.split()[:2])
            class_names[str(label)] = chr(code_point)
        except (ValueError, OverflowError) as error:
            raise UserError(
                f"Line {line_number:,} of {file.name} must be a label and a character code; "
                f"got {line.strip()[:40]!r}."
            ) from error
    if not class_names:
        raise UserError(f"{file.name} is empty, so the classes have no names.")
    return class_names
