"""Metrics computed from predictions: confusion matrix, calibration and significance tests."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mnist_demo.array_types import FloatArray, LabelArray, MaskArray

CALIBRATION_BIN_COUNT = 10
SIGNIFICANCE_LEVEL = 0.05
_Z_SCORE = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)


def compute_confusion_matrix(
    labels: LabelArray, predicted_labels: LabelArray, class_count: int
) -> LabelArray:
    """Count images by true class (rows) and predicted class (columns)."""
    cell_indices = labels * class_count + predicted_labels
    return np.bincount(cell_indices, minlength=class_count**2).reshape(class_count, class_count)


def compute_class_accuracy(confusion_matrix: LabelArray) -> np.ndarray:
    """Return each class's recall, which is NaN for a class with no images."""
    with np.errstate(invalid="ignore"):
        return confusion_matrix.diagonal() / confusion_matrix.sum(axis=1)


def find_most_frequent_error(confusion_matrix: LabelArray) -> tuple[int, int]:
    """Return (true label, predicted label) of the largest off-diagonal cell.

    If there are no errors, return the largest diagonal cell.
    """
    error_counts = _zero_diagonal(confusion_matrix)
    counts = error_counts if error_counts.any() else confusion_matrix
    return divmod(int(counts.argmax()), len(confusion_matrix))


def find_most_confused_classes(confusion_matrix: LabelArray, max_count: int) -> list[int]:
    """Return up to `max_count` labels involved in the most frequent errors, in ascending order."""
    error_counts = _zero_diagonal(confusion_matrix)
    cell_indices = np.lexsort((-confusion_matrix.ravel(), -error_counts.ravel()))
    labels = np.column_stack(np.divmod(cell_indices, len(confusion_matrix))).ravel().tolist()
    return sorted(list(dict.fromkeys(labels))[:max_count])


def _zero_diagonal(matrix: LabelArray) -> LabelArray:
    return matrix - np.diag(matrix.diagonal())


class CalibrationCurve(NamedTuple):
    """Mean confidence, accuracy and image count for each non-empty confidence bin."""

    confidence: np.ndarray
    accuracy: np.ndarray
    counts: LabelArray

    @property
    def expected_error(self) -> float:
        """The expected calibration error: |confidence - accuracy|, weighted by bin count."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.counts))


def compute_calibration_curve(confidence: FloatArray, is_correct: MaskArray) -> CalibrationCurve:
    """Group predictions into equal-width confidence bins, and compute each bin's accuracy."""
    inner_edges = np.linspace(0, 1, CALIBRATION_BIN_COUNT + 1)[1:-1]
    bin_indices = np.searchsorted(inner_edges, confidence)
    counts = np.bincount(bin_indices)
    is_nonempty = counts > 0
    mean_confidence, accuracy = (
        np.bincount(bin_indices, weights)[is_nonempty] / counts[is_nonempty]
        for weights in (confidence, is_correct)
    )
    return CalibrationCurve(mean_confidence, accuracy, counts[is_nonempty])


def compute_accuracy_interval(correct_count: int, total_count: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval, which unlike the Wald interval is valid near 100%."""
    denominator = total_count + _Z_SCORE**2
    center = (correct_count + _Z_SCORE**2 / 2) / denominator
    variance = correct_count * (total_count - correct_count) / total_count
    margin = _Z_SCORE * math.sqrt(variance + _Z_SCORE**2 / 4) / denominator
    return max(center - margin, 0.0), min(center + margin, 1.0)


class McNemarTable(NamedTuple):
    """Image counts by which of two models classified the image correctly."""

    both_correct: int
    only_first_correct: int
    only_second_correct: int
    neither_correct: int

    @property
    def p_value(self) -> float:
        """McNemar's exact test: for equal models, each discordant count is Binomial(n, 0.5)."""
        from scipy.special import bdtr as binomial_cdf  # slow to import, and only needed here

        discordant_count = self.only_first_correct + self.only_second_correct
        min_count = min(self.only_first_correct, self.only_second_correct)
        return min(2 * float(binomial_cdf(min_count, discordant_count, 0.5)), 1.0)

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL


def compute_mcnemar_table(
    is_first_correct: MaskArray, is_second_correct: MaskArray
) -> McNemarTable:
    """Count the four joint outcomes of two models on the same images."""
    outcome_indices = 2 * ~is_first_correct + ~is_second_correct
    return McNemarTable(*np.bincount(outcome_indices, minlength=4).tolist())
