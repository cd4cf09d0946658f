"""The dataset type: class names, and labeled 28x28 images in three splits."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import Framing, ImageArray, LabelArray
from mnist_demo.errors import UserError

SPLIT_NAMES = ("train", "validation", "test")
DIGIT_CLASSES = tuple("0123456789")


class Split(NamedTuple):
    """Images and their labels, which are indices into the dataset's classes."""

    images: ImageArray  # (image_count, 28, 28)
    labels: LabelArray  # (image_count,)

    def take(self, indices: slice | np.ndarray) -> Split:
        """Return the images and labels at `indices`."""
        return Split(self.images[indices], self.labels[indices])


def concatenate_splits(splits: Iterable[Split]) -> Split:
    """Concatenate the images and labels of `splits`, in order."""
    images, labels = zip(*splits, strict=True)
    return Split(np.concatenate(images), np.concatenate(labels))


def are_digit_classes(classes: tuple[str, ...], framing: Framing) -> bool:
    """Return whether `classes` and `framing` are MNIST's, and so those of synthetic digits."""
    return framing == "digit" and set(classes) == set(DIGIT_CLASSES)


@dataclass(frozen=True)
class Dataset:
    """Labeled 28x28 images in train, validation and test splits, each loaded on first access.

    Attributes:
        name: The name that `load_dataset` accepts.
        id: Changes whenever the images do, so cache keys use it instead of `name`.
        title: The display name.
        classes: The class names, indexed by label.
        framing: How the images are scaled and centered.
        credit: The authors and the license.
        split_sizes: The image count of each split, available without loading it.

    Example:
        >>> images, labels = load_dataset("mnist").test
        >>> images.shape
        (10000, 28, 28)
    """

    name: str
    id: str
    title: str
    classes: tuple[str, ...]
    framing: Framing
    credit: str
    split_sizes: dict[str, int] = field(compare=False)
    read_split: Callable[[str], Split] = field(repr=False, compare=False)
    read_labels: Callable[[str], LabelArray] | None = field(default=None, repr=False, compare=False)
    _loaded_splits: dict[str, Split] = field(
        default_factory=dict, repr=False, compare=False, init=False
    )
    _load_lock: threading.Lock = field(
        default_factory=threading.Lock, repr=False, compare=False, init=False
    )

    @property
    def train(self) -> Split:
        return self.get_split("train")

    @property
    def validation(self) -> Split:
        return self.get_split("validation")

    @property
    def test(self) -> Split:
        return self.get_split("test")

    def get_split(self, split_name: str) -> Split:
        """Return a split, loading it on first access.

        Args:
            split_name: One of `SPLIT_NAMES`, or "all" for the three concatenated in that order.
        """
        if split_name == "all":
            return concatenate_splits(map(self.get_split, SPLIT_NAMES))
        if split_name not in SPLIT_NAMES:
            raise UserError(
                f"split must be one of {', '.join(SPLIT_NAMES)} or all; got {split_name!r}."
            )
        if split_name not in self._loaded_splits:
            with self._load_lock:  # concurrent sessions share one read
                if split_name not in self._loaded_splits:
                    self._loaded_splits[split_name] = self.read_split(split_name)
        return self._loaded_splits[split_name]

    def get_labels(self, split_name: str) -> LabelArray:
        """Return the labels of one of `SPLIT_NAMES`, without loading its images where possible."""
        if self.read_labels and split_name not in self._loaded_splits:
            return self.read_labels(split_name)
        return self.get_split(split_name).labels

    def get_remapped_split(self, split_name: str, classes: tuple[str, ...]) -> Split:
        """Return a split whose labels are indices into `classes`.

        Args:
            split_name: As for `get_split`.
            classes: A model's class names, which must include every class of this dataset.
        """
        if not self.is_compatible_with(classes):
            missing_class = next(name for name in self.classes if name not in classes)
            raise UserError(
                f"The dataset {self.name!r} has classes that the model lacks, "
                f"such as {missing_class!r}."
            )
        images, labels = self.get_split(split_name)
        label_mapping = np.array([classes.index(class_name) for class_name in self.classes])
        return Split(images, label_mapping[labels])

    def is_compatible_with(self, classes: tuple[str, ...]) -> bool:
        """Return whether `classes` includes every class of this dataset."""
        return set(self.classes) <= set(classes)
