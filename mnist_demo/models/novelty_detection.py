"""Detect images that lie outside a model's training distribution.

Softmax assigns a class to any input, even a scribble. In the feature space of the last hidden
layer, however, training images form clusters and scribbles fall outside them. The detector is a
radial basis function (RBF) network on that space: k-means chooses the centroids, and ridge
regression fits one coefficient per centroid. A model without hidden layers uses the pixels.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mnist_demo.array_types import FloatArray

MAX_CENTROID_COUNT = 600
KMEANS_ITERATIONS = 4
KERNEL_GAMMA = 4  # how fast the kernel decays with cosine distance
RIDGE_ALPHA = 0.03  # L2 penalty on the coefficients, against overfitting
FALSE_POSITIVE_RATE = 0.01  # the fraction of validation images that may be flagged as novel
FALLBACK_THRESHOLD = 0.3


class NoveltyDetector(NamedTuple):
    centroids: FloatArray  # (centroid_count, feature_count), with rows of unit length
    coefficients: FloatArray  # (centroid_count,)
    threshold: float  # a sample whose regression output is below this is novel

    def compute_inlier_scores(self, features: FloatArray) -> FloatArray:
        """Return a score for each row of `features`, which is below 1 if the row is novel."""
        # The regression gives about 1 near inliers, and 0 near negative samples or far from both.
        regression_output = _compute_kernel(features, self.centroids) @ self.coefficients
        return regression_output + np.float32(1 - self.threshold)

    def to_arrays(self) -> dict[str, Any]:
        """Return the detector's entries in a model's arrays.npz, under their stored keys."""
        return {
            "landmarks": self.centroids.astype(np.float16),
            "votes": self.coefficients,
            "familiar_from": self.threshold,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray]) -> Self | None:
        """Return the detector in a model's arrays.npz, or None if it has none."""
        if "landmarks" not in arrays:
            return None
        return cls(arrays["landmarks"], arrays["votes"], float(arrays["familiar_from"]))


def fit_novelty_detector(
    features: FloatArray, is_inlier: NDArray[np.bool_], validation_features: FloatArray
) -> NoveltyDetector:
    """Fit a detector to activations of the last hidden layer.

    Args:
        features: One row per training image or negative sample.
        is_inlier: For each row of `features`, False if it is a negative sample.
        validation_features: Held-out inliers, which determine the threshold.
    """
    centroids = _fit_centroids(features)
    kernel = _compute_kernel(features, centroids).astype(np.float64)
    # Ridge regression, with a target of 1 for inliers and 0 for negative samples.
    gram_matrix = kernel.T @ kernel + RIDGE_ALPHA * np.eye(len(centroids))
    coefficients = np.linalg.solve(gram_matrix, kernel.T @ is_inlier).astype(np.float32)
    validation_scores = _compute_kernel(validation_features, centroids) @ coefficients
    # The fallback matters only if the validation set is too small to estimate the quantile.
    threshold = np.quantile(np.append(validation_scores, FALLBACK_THRESHOLD), FALSE_POSITIVE_RATE)
    return NoveltyDetector(centroids, coefficients, float(threshold))


def normalize_rows(features: FloatArray) -> FloatArray:
    """Scale each row to unit L2 norm. A row of zeros is unchanged."""
    return np.divide(features, np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12))


def _compute_kernel(features: FloatArray, centroids: FloatArray) -> FloatArray:
    return np.exp(KERNEL_GAMMA * (normalize_rows(features) @ centroids.T - 1))


def _fit_centroids(features: FloatArray) -> FloatArray:
    """Run spherical k-means, initialized with randomly chosen samples."""
    samples = normalize_rows(features)
    centroids = samples[np.random.default_rng(0).permutation(len(samples))[:MAX_CENTROID_COUNT]]
    for _ in range(KMEANS_ITERATIONS):
        np.add.at(centroids, (samples @ centroids.T).argmax(axis=1), samples)
        centroids = normalize_rows(centroids)
    return centroids.astype(np.float16).astype(np.float32)  # rounded to the stored precision
