"""Classroom drawings as datasets: `class`, and `class-1`, `class-2`... for archived classrooms.

A drawing's partition is assigned on submission and never changes. So however many drawings follow,
no model is evaluated on a drawing that it trained on, or trained on a test writer's handwriting.
"""

import re
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mnist_demo.datasets.dataset import DIGIT_CLASSES, Dataset, Split
from mnist_demo.datasets.drawing_database import (
    ClassroomSnapshot,
    ClassroomVersion,
    Drawing,
    get_drawing_database,
    stack_images,
)
from mnist_demo.errors import UserError
from mnist_demo.utils.cache import shared_cache

CLASSROOM_DATASET_NAME = "class"

# The stored values of `Drawing.partition`.
TRAIN_PARTITION = "train"
HOLDOUT_PARTITION = "held back"
TEST_WRITER_PARTITION = "tester"

MIN_TEST_WRITER_DRAWINGS = 10  # accuracy on a smaller sample is too noisy

# How far the pages' shared dataset may lag behind a class that is still sending.
MAX_LAG_SECONDS = 30
MAX_LAG_FRACTION = 0.1


class HoldoutSet(NamedTuple):
    """Drawings that are never trained on."""

    drawings: list[Drawing]
    is_writer_independent: bool  # if False, their writers may also have training drawings


def is_next_writer_test_writer(writer_count: int, test_writer_count: int) -> bool:
    """Return True for the third writer to join, and for every fourth writer after that."""
    return writer_count >= 4 * test_writer_count + 2


def assign_partition(is_test_writer: bool, non_test_drawing_count: int) -> str:
    """Return the partition of a new drawing, holding out one in five by non-test writers.

    Args:
        is_test_writer: Whether the drawing's writer is a test writer.
        non_test_drawing_count: The number of earlier drawings by non-test writers.
    """
    if is_test_writer:
        return TEST_WRITER_PARTITION
    # Shift by one every ten drawings. Otherwise, when writers draw 0 to 9 in order, every 2 and 7
    # would be held out.
    shifted_index = non_test_drawing_count + non_test_drawing_count // 10
    return HOLDOUT_PARTITION if shifted_index % 5 == 2 else TRAIN_PARTITION


def select_holdout_set(snapshot: ClassroomSnapshot) -> HoldoutSet:
    """Return the least biased evaluation set for a model trained on this classroom."""
    test_writer_drawings = _filter_by_partition(snapshot, TEST_WRITER_PARTITION)
    if len(test_writer_drawings) >= MIN_TEST_WRITER_DRAWINGS:
        return HoldoutSet(test_writer_drawings, is_writer_independent=True)
    non_training_drawings = [
        drawing for drawing in snapshot.accepted_drawings if drawing.partition != TRAIN_PARTITION
    ]
    return HoldoutSet(non_training_drawings, is_writer_independent=False)


def split_drawings(snapshot: ClassroomSnapshot) -> dict[str, list[Drawing]]:
    """Group the accepted drawings of `snapshot` by split name."""
    train_drawings = _filter_by_partition(snapshot, TRAIN_PARTITION)
    validation_drawings = _filter_by_partition(snapshot, HOLDOUT_PARTITION)
    test_drawings, is_writer_independent = select_holdout_set(snapshot)
    if not (is_writer_independent and validation_drawings):
        validation_drawings, test_drawings = test_drawings[1::2], test_drawings[::2]
    return {"train": train_drawings, "validation": validation_drawings, "test": test_drawings}


def is_classroom_dataset_name(name: str) -> bool:
    """Return whether `name` is reserved for the current classroom or an archived one."""
    return bool(re.fullmatch(rf"{CLASSROOM_DATASET_NAME}(-[0-9]+)?", name, re.IGNORECASE))


def parse_classroom_id(dataset_id: str) -> str | None:
    """Return the ID of the classroom behind `dataset_id`, or None for any other dataset.

    The classroom ID stays the same when the dataset's drawings or name change.
    """
    if dataset_id.startswith(f"{CLASSROOM_DATASET_NAME}:"):
        return dataset_id.split(":")[1]
    return None


def list_classroom_dataset_names() -> list[str]:
    """List the classroom datasets with no empty split, which is what all callers require."""
    try:
        datasets = _load_all_datasets()
    except UserError:
        # Loading this name reports the error, as it does for any corrupt dataset.
        return [CLASSROOM_DATASET_NAME]
    return [name for name, dataset in datasets.items() if all(dataset.split_sizes.values())]


def load_classroom_dataset(name: str) -> Dataset:
    """Load the current classroom or an archived one by its dataset name."""
    datasets = _load_all_datasets()
    if name not in datasets:
        raise UserError(
            f"There is no dataset {name!r}: the current class is {CLASSROOM_DATASET_NAME!r}."
        )
    if not all(datasets[name].split_sizes.values()):
        if name != CLASSROOM_DATASET_NAME:
            raise UserError(
                f"{name!r} has too few drawings to be a dataset: download them under Manage on "
                "the Classroom page."
            )
        raise UserError(f"{name!r} has too few drawings yet: add about ten on the Classroom page.")
    return datasets[name]


@shared_cache(max_size=4)
def build_classroom_dataset(snapshot: ClassroomSnapshot) -> Dataset:
    """Build a dataset of the drawings in `snapshot`. Later submissions do not change it."""
    return _build_dataset(CLASSROOM_DATASET_NAME, "Our class", lambda: snapshot)


def list_archived_datasets() -> list[Dataset]:
    """Return every earlier classroom, newest first, even if it is too small for all splits."""
    archived_versions = get_drawing_database().list_versions()[:-1]
    return [_build_archived_dataset(version) for version in reversed(archived_versions)]


class SharedClassroomDataset:
    """The version of the current classroom that all pages analyze.

    Each drawing changes the dataset's ID, and with it every cache key. If viewers took the latest
    version while someone is sending, no two of them would share a result.

    Args:
        clock: Returns a monotonic time in seconds.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._snapshot = ClassroomSnapshot()
        self._dataset = build_classroom_dataset(self._snapshot)
        self._expiry_time = 0.0

    def load(self) -> Dataset:
        """Return a recent version. Only a few new drawings can be missing, and never an edit."""
        with self._lock:
            latest = get_drawing_database().read_current_snapshot()
            lag_count = len(latest.drawings) - len(self._snapshot.drawings)
            if (
                not latest.version.extends(self._snapshot.version)
                or lag_count > MAX_LAG_FRACTION * len(self._snapshot.drawings)
                or self._clock() >= self._expiry_time
            ):
                self._snapshot, self._expiry_time = latest, self._clock() + MAX_LAG_SECONDS
                self._dataset = build_classroom_dataset(latest)
            return self._dataset


def _filter_by_partition(snapshot: ClassroomSnapshot, partition: str) -> list[Drawing]:
    return [drawing for drawing in snapshot.accepted_drawings if drawing.partition == partition]


def _load_all_datasets() -> dict[str, Dataset]:
    """Return the classroom datasets by name, newest first."""
    snapshot = get_drawing_database().read_current_snapshot()
    datasets = [build_classroom_dataset(snapshot), *list_archived_datasets()]
    return {dataset.name: dataset for dataset in datasets}


@shared_cache(max_size=1024)
def _build_archived_dataset(version: ClassroomVersion) -> Dataset:
    """Build a dataset that reads its images on demand, since an archived classroom is immutable."""
    return _build_dataset(
        f"{CLASSROOM_DATASET_NAME}-{version.number}",
        f"Earlier class {version.number}",
        lambda: get_drawing_database().read_snapshot(version),
    )


def _build_dataset(
    name: str, title: str, read_snapshot: Callable[[], ClassroomSnapshot]
) -> Dataset:
    def read_split(split_name: str) -> Split:
        drawings = split_drawings(read_snapshot())[split_name]
        labels = np.array([drawing.label for drawing in drawings], np.int64)
        return Split(stack_images(drawings), labels)

    snapshot = read_snapshot()
    version = snapshot.version
    return Dataset(
        name=name,
        id=f"{CLASSROOM_DATASET_NAME}:{version.id}:{version.added_count}:{version.edit_count}",
        title=title,
        classes=DIGIT_CLASSES,
        framing="digit",
        credit="Drawn by a class",
        split_sizes={
            split_name: len(drawings) for split_name, drawings in split_drawings(snapshot).items()
        },
        read_split=read_split,
    )


shared_classroom_dataset = SharedClassroomDataset()
