"""One step of gradient descent on one image, for a small dense network, in NumPy.

A step returns a new network, so the stored model never changes.
"""

import math
from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.network import (
    Layer,
    Network,
    run_backward,
    run_forward,
    to_network_input,
)
from mnist_demo.analysis.operations import Dense, Operation
from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.datasets.dataset import Split
from mnist_demo.models.metrics import compute_metrics, softmax

# Each user has a copy, and each interaction evaluates it at every learning rate.
MAX_WEIGHT_COUNT = 30_000
MAX_LAYER_COUNT = 5


class DenseGradient(NamedTuple):
    """The gradient of the loss with respect to one dense layer's parameters."""

    kernel: FloatArray
    bias: FloatArray  # also each unit's error: the gradient with respect to its weighted sum


class BackwardPass(NamedTuple):
    probabilities: FloatArray
    loss: float  # -log(probabilities[label])
    gradients: dict[str, DenseGradient]  # by layer name


def is_small_dense_network(network: Network) -> bool:
    """Return whether the functions of this module accept `network`."""
    weight_count = sum(op.kernel.size for op in network.operations if isinstance(op, Dense))
    return (
        network.is_complete
        and all(isinstance(layer.main_operation, Dense) for layer in network.layers.values())
        and weight_count <= MAX_WEIGHT_COUNT
        and len(network.layers) <= MAX_LAYER_COUNT
    )


def reinitialize_network(network: Network, seed: int = 0) -> Network:
    """Return `network` before training: zero biases, and Keras's default random weights."""
    rng = np.random.default_rng(seed)

    def initialize_operation(operation: Operation) -> Operation:
        if not isinstance(operation, Dense):
            return operation
        limit = math.sqrt(6 / sum(operation.kernel.shape))  # Glorot uniform
        kernel = rng.uniform(-limit, limit, operation.kernel.shape).astype(np.float32)
        return Dense(kernel, np.zeros_like(operation.bias))

    return Network(
        {
            name: Layer(tuple(map(initialize_operation, layer.operations)))
            for name, layer in network.layers.items()
        }
    )


def compute_gradients(network: Network, image: ImageArray, label: int) -> BackwardPass:
    """Run `image` forward, and propagate the error of its prediction back through the layers.

    Args:
        network: A network for which `is_small_dense_network` is true.
        image: One 28x28 image.
        label: The index of its true class.

    Example:
        >>> backward_pass = compute_gradients(network, image, label=3)
        >>> network = apply_gradients(network, backward_pass.gradients, learning_rate=0.05)
    """
    operations = network.operations
    values = run_forward(operations, to_network_input(image))
    logits = values[-1]
    probabilities = softmax(logits)
    loss = compute_metrics(logits, np.array([label]))["loss"]

    # The gradient of the loss with respect to the logits: the prediction minus the truth.
    logit_gradient = probabilities - np.eye(logits.size, dtype=np.float32)[label]
    value_gradients = run_backward(operations, values, logit_gradient)

    # A weight's gradient is its input times the error of the unit that it feeds.
    gradients = [
        DenseGradient(np.outer(inputs, errors), errors[0])
        for operation, inputs, errors in zip(operations, values, value_gradients[1:], strict=False)
        if isinstance(operation, Dense)
    ]
    return BackwardPass(probabilities[0], loss, dict(zip(network.layers, gradients, strict=True)))


def apply_gradients(
    network: Network, gradients: dict[str, DenseGradient], learning_rate: float
) -> Network:
    """Return `network` with every parameter moved against its gradient."""

    def update_operation(operation: Operation, gradient: DenseGradient) -> Operation:
        if not isinstance(operation, Dense):
            return operation
        return Dense(
            kernel=operation.kernel - np.float32(learning_rate) * gradient.kernel,
            bias=operation.bias - np.float32(learning_rate) * gradient.bias,
        )

    return Network(
        {
            name: Layer(tuple(update_operation(op, gradients[name]) for op in layer.operations))
            for name, layer in network.layers.items()
        }
    )


def compute_class_accuracies(network: Network, split: Split) -> FloatArray:
    """Return the accuracy on each class of `split`, or NaN for a class without images."""
    logits = network.compute_logits(split.images)
    is_correct = logits.argmax(axis=1) == split.labels
    image_counts = np.bincount(split.labels, minlength=logits.shape[1])
    correct_counts = np.bincount(split.labels, is_correct, minlength=logits.shape[1])
    return (correct_counts / np.where(image_counts, image_counts, np.nan)).astype(np.float32)


def compute_losses_along_gradient(
    network: Network,
    gradients: dict[str, DenseGradient],
    learning_rates: tuple[float, ...],
    split: Split,
) -> list[float]:
    """Return the mean loss on `split` after one step with each of `learning_rates`."""
    inputs = to_network_input(split.images)
    losses = []
    for learning_rate in learning_rates:
        operations = apply_gradients(network, gradients, learning_rate).operations
        losses.append(compute_metrics(run_forward(operations, inputs)[-1], split.labels)["loss"])
    return losses
