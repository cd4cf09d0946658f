"""The output of every reader: batches of labeled images, with metadata and warnings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import Framing, ImageArray
from mnist_demo.datasets.importers import limits
from mnist_demo.errors import UserError


class ImageBatch(NamedTuple):
    """The images of one file or one split directory, with their labels as text."""

    source_name: str
    split_name: str | None  # None if the source does not specify one
    images: ImageArray  # square; the pipeline resizes them to 28x28
    labels: Sequence[str]
    writer_ids: Sequence[str] | None = None


@dataclass
class ImportResult:
    """The accumulator that a reader fills in."""

    batches: list[ImageBatch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    class_names: dict[str, str] = field(default_factory=dict)  # by label, if the source has them
    framing: Framing | None = None
    credit: str = ""
    # Tables and arrays record neither their axis order nor what their labels mean.
    needs_content_checks: bool = True

    def add_batch(self, batch: ImageBatch) -> None:
        """Append `batch`, or record a warning if it is empty or a duplicate."""
        if len(batch.images) != len(batch.labels):
            raise UserError(
                f"{batch.source_name} has {len(batch.images):,} images, "
                f"but there are {len(batch.labels):,} labels for them."
            )
        if not batch.labels:
            self.warnings.append(f"{batch.source_name} contains no images.")
        elif original := self._find_duplicate(batch):
            # A duplicate could leak the same image into both the train and test splits.
            self.warnings.append(
                f"Skipped {batch.source_name}, which is a copy of {original.source_name}."
            )
        else:
            self.batches.append(batch)
            check_image_count(sum(len(added.labels) for added in self.batches), "The dataset")

    def _find_duplicate(self, batch: ImageBatch) -> ImageBatch | None:
        for existing_batch in self.batches:
            if (
                existing_batch.split_name == batch.split_name
                and existing_batch.labels == batch.labels
                and np.array_equal(existing_batch.images, batch.images)
            ):
                return existing_batch
        return None


def check_image_count(image_count: int, source_name: str) -> None:
    """Raise `UserError` if `image_count`, which may be a running total, exceeds the limit."""
    if image_count > limits.MAX_IMAGE_COUNT:
        raise UserError(
            f"{source_name} exceeds the limit of {limits.MAX_IMAGE_COUNT:,} images; "
            f"got at least {image_count:,}."
        )
