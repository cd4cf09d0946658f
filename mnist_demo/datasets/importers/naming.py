"""Tokenizing, normalizing, sorting and formatting the names of files, arrays and labels."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath

ROLE_BY_TOKEN = {
    **dict.fromkeys(("x", "xtrain", "xtest", "images", "image", "imgs", "data"), "images"),
    **dict.fromkeys(("y", "ytrain", "ytest", "labels", "label", "targets", "target"), "labels"),
}
_SPLIT_NAME_BY_TOKEN = {
    **dict.fromkeys(("train", "training", "trainset", "xtrain", "ytrain", "tra"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "testset", "xtest", "ytest", "tes", "t10k"), "test"),
}
# East Asian input methods produce full-width digits.
_FULL_WIDTH_TO_ASCII = str.maketrans("０１２３４５６７８９．", "0123456789.")
_INTEGER_PATTERN = re.compile(r"[+-]?[0-9]+([.,]0*)?|[0-9]+([.,][0-9]+)?[eE][+-][0-9]{1,2}")
_MAX_LISTED_NAMES = 3


def tokenize_name(name: str) -> list[str]:
    """Split `name` into lowercase tokens: "X_train" and "trainImages" have two each."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"t10k|[^\W\d_]+|\d+", spaced_name.lower())


def infer_split_name(name: str | PurePosixPath) -> str | None:
    """Return the split indicated by the last token of `name` that indicates one, if any."""
    for token in reversed(tokenize_name(str(name))):
        if token in _SPLIT_NAME_BY_TOKEN:
            return _SPLIT_NAME_BY_TOKEN[token]
    return None


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a sort key that orders "2" before "10"."""
    segments = re.split(r"([0-9]{1,18})", name)
    return [int(segment) if index % 2 else segment for index, segment in enumerate(segments)]


def normalize_name(name: str) -> str:
    """Strip `name` and convert it to NFC, since macOS stores file names decomposed."""
    return unicodedata.normalize("NFC", name.strip())


def normalize_label(label: str) -> str:
    """Return the canonical form of `label`, so that "7", " 7" and "7.0" are one class."""
    label = normalize_name(label).translate(_FULL_WIDTH_TO_ASCII)
    if _INTEGER_PATTERN.fullmatch(label) and len(label) < 30:
        return f"{float(label.replace(',', '.')):z.15g}"
    return label


def format_name_list(names: Sequence[str]) -> str:
    """Join the first three names and count the others: "a, b, c and 2 more"."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix
