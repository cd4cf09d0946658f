"""A sample of a run's first batch, which shows the images and labels that the network is fed."""

import io
import logging
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from mnist_demo.array_types import ImageArray, LabelArray
from mnist_demo.utils.storage import write_atomically

logger = logging.getLogger(__name__)

SAMPLE_BATCH_FILE = "sample_batch.npz"
SAMPLE_BATCH_SIZE = 16


class SampleBatch(NamedTuple):
    """Up to `SAMPLE_BATCH_SIZE` training images. The field names are the stored keys."""

    original_images: ImageArray
    images: ImageArray  # after augmentation
    labels: LabelArray  # after label noise; -1 for a generated image that belongs to no class
    true_labels: LabelArray


def write_sample_batch(sample_batch: SampleBatch, directory: Path) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **sample_batch._asdict())
    write_atomically(directory / SAMPLE_BATCH_FILE, buffer.getvalue())


def read_sample_batch(directory: Path) -> SampleBatch | None:
    """Return the sample in a run's or a model's `directory`, or None if it has none."""
    try:
        with (directory / SAMPLE_BATCH_FILE).open("rb") as file, np.load(file) as archive:
            return SampleBatch(*(archive[key] for key in SampleBatch._fields))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, BadZipFile, EOFError) as error:
        logger.warning("Cannot read the sample batch in %s: %s", directory, error)
        return None
