"""The training and validation data of a run, and its shuffled batches."""

import math

import numpy as np

from mnist_demo.array_types import LabelArray
from mnist_demo.datasets.dataset import Split, concatenate_splits
from mnist_demo.datasets.synthetic.generation import NEGATIVE_LABEL, generate_samples
from mnist_demo.models.recipe import Recipe
from mnist_demo.runs.config import RunPlan, get_validation_split


class DataLoader:
    """Combine the datasets of `plan` and draw batches from them, seeded by `recipe.seed`."""

    def __init__(self, recipe: Recipe, plan: RunPlan) -> None:
        self._rng = np.random.default_rng(recipe.seed)
        self._batch_size = recipe.batch_size
        self._excluded_labels = plan.excluded_labels
        splits = [
            self._subsample_split(dataset.get_remapped_split("train", plan.classes), image_count)
            for dataset, image_count in zip(plan.datasets, plan.image_counts, strict=True)
        ]
        repeat_counts = plan.repeat_counts
        if plan.synthetic_count:
            # A separate generator, so that the exported script can draw the same images.
            synthetic_rng = np.random.default_rng(recipe.seed)
            synthetic = generate_samples(plan.synthetic_count, plan.classes, synthetic_rng)
            splits.append(self._subsample_split(synthetic, plan.synthetic_count))
            repeat_counts = [*repeat_counts, 1]
        images, self.true_labels = concatenate_splits(splits) if len(splits) > 1 else splits[0]
        self.train = Split(images, self._corrupt_labels(self.true_labels, recipe.label_noise))
        self.validation = get_validation_split(plan.datasets[0], plan.classes)
        repeats_per_image = np.repeat(repeat_counts, [len(split.labels) for split in splits])
        image_indices = np.arange(len(repeats_per_image), dtype=np.int32)
        self._epoch_indices = np.repeat(image_indices, repeats_per_image)
        self._pending_indices = self._epoch_indices[:0]

    def get_batch_indices(self, step_count: int) -> np.ndarray:
        """Return the next (`step_count`, batch_size) indices into `train`, shuffled per epoch."""
        index_count = step_count * self._batch_size
        missing_count = index_count - len(self._pending_indices)
        if missing_count > 0:
            epoch_count = math.ceil(missing_count / len(self._epoch_indices))
            epochs = [self._rng.permutation(self._epoch_indices) for _ in range(epoch_count)]
            self._pending_indices = np.concatenate([self._pending_indices, *epochs])
        indices = self._pending_indices[:index_count]
        self._pending_indices = self._pending_indices[index_count:]
        return indices.reshape(step_count, self._batch_size)

    def _subsample_split(self, split: Split, image_count: int) -> Split:
        """Drop the excluded classes, and select `image_count` of the other images.

        The selection is random, because a dataset may be sorted by class.
        """
        if self._excluded_labels:
            split = split.take(~np.isin(split.labels, self._excluded_labels))
        if image_count >= len(split.labels):
            return split
        return split.take(self._rng.permutation(len(split.labels))[:image_count])

    def _corrupt_labels(self, labels: LabelArray, fraction: float) -> LabelArray:
        """Replace `fraction` of `labels` with another class that occurs in them."""
        if not fraction:
            return labels
        indices = self._rng.permutation(np.flatnonzero(labels != NEGATIVE_LABEL))
        class_labels = np.unique(labels[indices])
        indices = indices[: round(fraction * len(indices))]
        offsets = self._rng.integers(1, max(len(class_labels), 2), len(indices))
        positions = np.searchsorted(class_labels, labels[indices]) + offsets
        corrupted_labels = labels.copy()
        corrupted_labels[indices] = class_labels[positions % len(class_labels)]
        return corrupted_labels
