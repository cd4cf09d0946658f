"""Creation of the splits that a source lacks. The seed is fixed, so imports are reproducible."""

from collections import defaultdict

import numpy as np

from mnist_demo.array_types import LabelArray
from mnist_demo.datasets.dataset import SPLIT_NAMES, Split, concatenate_splits
from mnist_demo.datasets.importers.base import ImageBatch
from mnist_demo.errors import UserError

SEED = 0
# Each of the validation and test splits gets this fraction.
HOLDOUT_IMAGE_FRACTION = 0.1
HOLDOUT_WRITER_FRACTION = 1 / 8
MAX_SPLIT_SIZES = {"validation": 5_000, "test": 10_000}  # larger ones only slow down every run

type IndicesBySplit = dict[str, np.ndarray]


def build_splits(
    batches: list[ImageBatch], class_labels: list[str], warnings: list[str]
) -> dict[str, Split]:
    """Return the train, validation and test splits, sampling missing ones from the train split.

    Args:
        batches: The images, with text labels.
        class_labels: The text label of each class. The returned labels are indices into it.
        warnings: Receives a description of any sampling.
    """
    batches_by_split = defaultdict(list)
    for batch in batches:
        batches_by_split[batch.split_name or "train"].append(batch)
    if "train" not in batches_by_split:  # a single test.csv, for example, is the training data
        batches_by_split = defaultdict(list, train=batches)
    splits = {
        split_name: _merge_batches(split_batches, class_labels)
        for split_name, split_batches in batches_by_split.items()
    }
    if missing_splits := [split_name for split_name in SPLIT_NAMES if split_name not in splits]:
        source_split = splits["train"]
        writer_ids = np.array(
            [writer for batch in batches_by_split["train"] for writer in batch.writer_ids or ()]
        )
        has_writer_ids = len(writer_ids) == len(source_split.labels)
        if has_writer_ids and len(np.unique(writer_ids)) > len(missing_splits):
            indices_by_split = _split_by_writer(writer_ids, missing_splits)
            method = "by writer, so that no writer is in two splits"
        else:
            indices_by_split = _split_stratified(source_split.labels, missing_splits)
            method = "at random, in proportion to each class"
        for split_name, indices in indices_by_split.items():
            splits[split_name] = source_split.take(indices)
        warnings.append(f"Images for {' and '.join(missing_splits)} were held out {method}.")
    return {split_name: splits[split_name] for split_name in SPLIT_NAMES}


def _merge_batches(batches: list[ImageBatch], class_labels: list[str]) -> Split:
    label_to_index = {label: index for index, label in enumerate(class_labels)}
    splits = [
        Split(batch.images, np.array([label_to_index[label] for label in batch.labels], np.int64))
        for batch in batches
    ]
    return splits[0] if len(splits) == 1 else concatenate_splits(splits)


def _split_by_writer(writer_ids: np.ndarray, missing_splits: list[str]) -> IndicesBySplit:
    shuffled_writers = np.random.default_rng(SEED).permutation(np.unique(writer_ids))
    writers_per_split = max(1, round(len(shuffled_writers) * HOLDOUT_WRITER_FRACTION))
    boundaries = [writers_per_split * (index + 1) for index in range(len(missing_splits))]
    writer_groups = np.split(shuffled_writers, boundaries)
    return {
        split_name: np.flatnonzero(np.isin(writer_ids, writer_group))
        for split_name, writer_group in zip([*missing_splits, "train"], writer_groups, strict=True)
    }


def _split_stratified(labels: LabelArray, missing_splits: list[str]) -> IndicesBySplit:
    rng = np.random.default_rng(SEED)
    shuffled_indices = rng.permutation(len(labels))
    shuffled_labels = labels[shuffled_indices]
    remaining_by_class = [shuffled_indices[shuffled_labels == label] for label in np.unique(labels)]
    class_sizes = [len(indices) for indices in remaining_by_class]
    indices_by_split = {}
    for split_name in missing_splits:
        fraction = min(HOLDOUT_IMAGE_FRACTION, MAX_SPLIT_SIZES[split_name] / len(labels))
        sample_counts = [
            max(1, round(class_size * fraction)) if class_size > len(missing_splits) else 0
            for class_size in class_sizes
        ]
        if not any(sample_counts):  # no class can be in every split, but no split may be empty
            largest_class = int(np.argmax([len(indices) for indices in remaining_by_class]))
            if len(remaining_by_class[largest_class]) < 2:
                raise UserError(
                    f"{len(labels)} images are too few to hold any out for validation and "
                    "test: provide at least 3 per class."
                )
            sample_counts[largest_class] = 1
        allocations = list(zip(remaining_by_class, sample_counts, strict=True))
        indices_by_split[split_name] = np.concatenate(
            [indices[:sample_count] for indices, sample_count in allocations]
        )
        remaining_by_class = [indices[sample_count:] for indices, sample_count in allocations]
    indices_by_split["train"] = np.concatenate(remaining_by_class)
    return {
        split_name: rng.permutation(indices) for split_name, indices in indices_by_split.items()
    }
