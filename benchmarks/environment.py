"""Isolation of a benchmark from the user's own models, datasets and drawings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def use_temporary_data_directory() -> Iterator[Path]:
    """Point MNIST_DEMO_HOME at a new directory, whose parent is free for scratch files."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as parent:
        data_directory = Path(parent, "data")
        os.environ["MNIST_DEMO_HOME"] = str(data_directory)
        yield data_directory
