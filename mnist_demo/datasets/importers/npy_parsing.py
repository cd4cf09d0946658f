"""Parsing of one .npy file, without unpickling it or trusting the size in its header."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy_format

from mnist_demo.datasets.importers.base import check_image_count
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.errors import UserError


def read_shape(file: SourceFile) -> tuple[int, ...]:
    """Validate the header of `file`, and return the shape that it declares."""
    with _translate_parse_errors(file.name), file.open() as stream:
        if npy_format.read_magic(stream) == (1, 0):
            shape, _, dtype = npy_format.read_array_header_1_0(stream)
        else:
            shape, _, dtype = npy_format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise UserError(
            f"{file.name} contains pickled Python objects, which could execute code: "
            "save it with a numeric or string dtype."
        )
    check_image_count(shape[0] if shape else 1, file.name)
    # NumPy allocates the size that the header declares, before it reads any data.
    declared_size = math.prod(shape) * max(dtype.itemsize, 1)
    if declared_size > file.size:
        problem = "gzipped, so extract it" if file.name.endswith(".gz") else "truncated"
        raise UserError(
            f"{file.name} is {problem}: expected at least {declared_size:,} bytes, "
            f"got {file.size:,}."
        )
    return shape


def load_array(file: SourceFile) -> np.ndarray:
    """Return the array in `file`, after validating its header."""
    read_shape(file)
    with _translate_parse_errors(file.name), file.open() as stream:
        return npy_format.read_array(stream, allow_pickle=False)


@contextmanager
def _translate_parse_errors(file_name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, SyntaxError, TypeError, TokenError) as error:
        raise UserError(f"{file_name} is not a readable NumPy array.") from error
