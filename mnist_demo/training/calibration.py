"""Temperature scaling, which undoes the underconfidence that label smoothing causes.

The exported training script embeds this module, so it must import only Keras and NumPy.
"""

import keras
import numpy as np

MAX_LOGIT_SCALE = 64


def calibrate_network(network: keras.Sequential, logits: np.ndarray, labels: np.ndarray) -> None:
    """Scale the last layer's weights so that confidence matches accuracy. No label changes.

    Args:
        network: The network to update in place.
        logits: Its logits for the validation images.
        labels: The class index of each validation image.
    """
    output_layer = [layer for layer in network.layers if layer.trainable_weights][-1]
    if isinstance(output_layer, keras.Model):  # an imported block, which may be nonlinear
        return
    scale = fit_logit_scale(logits, labels)
    for weight in output_layer.trainable_weights:
        weight.assign(weight * scale)


def fit_logit_scale(logits: np.ndarray, labels: np.ndarray) -> float:
    """Return the factor for `logits` at which the mean top probability equals the accuracy."""
    # A small validation set without errors does not justify certainty, so assume half an error.
    max_accuracy = 1 - min(0.5 / len(labels), 0.01)
    accuracy = min(np.mean(logits.argmax(axis=1) == labels), max_accuracy)
    shifted_logits = logits - logits.max(axis=1, keepdims=True)
    low, high = 1 / MAX_LOGIT_SCALE, MAX_LOGIT_SCALE
    for _ in range(16):  # bisection: confidence increases with the scale
        scale = (low * high) ** 0.5
        confidence = np.mean(1 / np.exp(scale * shifted_logits).sum(axis=1))
        low, high = (scale, high) if confidence < accuracy else (low, scale)
    return float(scale)
