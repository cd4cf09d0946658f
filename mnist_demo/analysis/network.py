"""A model as a chain of NumPy operations, which exposes its weights and its gradients.

The model's runtime only predicts; this copy of it explains. `load_network` creates one.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from mnist_demo.analysis.operations import (
    Activation,
    Convolution,
    Dense,
    Operation,
    Pooling,
    Rescaling,
)
from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray


def to_network_input(images: ImageArray | FloatArray) -> FloatArray:
    """Convert 28x28 images of gray levels to a batch of shape (n, 28, 28, 1), from 0 to 1."""
    return images.reshape(-1, IMAGE_SIZE, IMAGE_SIZE, 1).astype(np.float32) / np.float32(255)


def run_forward(operations: Iterable[Operation], inputs: FloatArray) -> list[FloatArray]:
    """Return `inputs`, followed by the output of each operation."""
    return list(accumulate(operations, lambda x, operation: operation.forward(x), initial=inputs))


def run_backward(
    operations: Sequence[Operation], values: list[FloatArray], output_gradient: FloatArray
) -> list[FloatArray]:
    """Backpropagate: return the gradient with respect to each of `values`, from `run_forward`."""
    gradients = [output_gradient]
    for operation, inputs in zip(reversed(operations), reversed(values[:-1]), strict=True):
        gradients.append(operation.backward(inputs, gradients[-1]))
    return gradients[::-1]


@dataclass(frozen=True)
class Layer:
    """The operations that compute one layer of the model card from the layer before it."""

    operations: tuple[Operation, ...]

    @property
    def main_operation(self) -> Dense | Convolution | Pooling | None:
        """The operation that combines inputs, or None unless there is exactly one."""
        matches = [op for op in self.operations if isinstance(op, Dense | Convolution | Pooling)]
        return matches[0] if len(matches) == 1 else None

    @property
    def output_operations(self) -> list[Activation | Rescaling]:
        """The elementwise operations that follow the main one."""
        following = self.operations[self._main_index + 1 :]
        return [op for op in following if isinstance(op, Activation | Rescaling)]

    def compute_main_inputs(self, inputs: FloatArray) -> FloatArray:
        """Return what the main operation receives when the layer's input is the batch `inputs`."""
        return run_forward(self.operations[: self._main_index], inputs)[-1]

    @property
    def _main_index(self) -> int:
        return [op is self.main_operation for op in self.operations].index(True)


@dataclass(frozen=True)
class Network:
    """The layers of a model that NumPy can reproduce, by name."""

    layers: dict[str, Layer]
    is_complete: bool = True  # False if any is missing: the methods below then cannot be used

    @property
    def operations(self) -> list[Operation]:
        return [operation for layer in self.layers.values() for operation in layer.operations]

    def compute_logits(self, images: ImageArray) -> FloatArray:
        return run_forward(self.operations, to_network_input(images))[-1]

    def compute_pixel_gradient(
        self, image: ImageArray, get_logit_gradient: Callable[[FloatArray], FloatArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the logits of `image`, and a loss's gradient with respect to its gray levels.

        Args:
            image: One 28x28 image.
            get_logit_gradient: Maps the logits to the loss's gradient with respect to them.
        """
        values = run_forward(self.operations, to_network_input(image))
        [logits] = values[-1]
        gradients = run_backward(self.operations, values, get_logit_gradient(logits)[None])
        return logits, gradients[0].reshape(image.shape) / np.float32(255)
