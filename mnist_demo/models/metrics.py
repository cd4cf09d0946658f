"""Softmax, accuracy and loss, computed from logits with NumPy."""

import numpy as np

from mnist_demo.array_types import FloatArray, LabelArray


def softmax(logits: FloatArray, temperature: float = 1.0) -> FloatArray:
    """Convert `logits` to probabilities along the last axis."""
    # Subtracting the maximum does not change the result, and prevents overflow in exp.
    exponentials = np.exp((logits - logits.max(axis=-1, keepdims=True)) / temperature)
    return np.divide(exponentials, exponentials.sum(axis=-1, keepdims=True))


def compute_accuracy(logits: FloatArray, labels: LabelArray) -> float:
    return float(np.mean(logits.argmax(axis=-1) == labels))


def compute_metrics(
    logits: FloatArray, labels: LabelArray, include_mse: bool = False
) -> dict[str, float]:
    """Return the mean cross-entropy ("loss") and the "accuracy".

    Args:
        logits: Shape (image_count, class_count).
        labels: Shape (image_count,).
        include_mse: Add "mse", the mean squared error between probabilities and one-hot labels.
    """
    # Transposed to (class_count, image_count): NumPy is much faster when the last axis is long.
    shifted_logits = np.ascontiguousarray(logits.T)
    shifted_logits = shifted_logits - shifted_logits.max(axis=0)
    exponentials = np.exp(shifted_logits)
    normalizers = exponentials.sum(axis=0)
    label_indices = labels, np.arange(len(labels))
    metrics = {
        "loss": float(np.mean(np.log(normalizers) - shifted_logits[label_indices])),
        "accuracy": compute_accuracy(logits, labels),
    }
    if include_mse:
        residuals = exponentials / normalizers
        residuals[label_indices] -= 1
        metrics["mse"] = float(np.mean(residuals**2))
    return metrics
