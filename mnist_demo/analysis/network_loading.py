"""Rebuild a model in NumPy from the weights in its file.

The file's operations are read optimistically. A layer is then accepted only if it reproduces the
runtime's output, so an unsupported graph loses layers but never shows a wrong number.
"""

import threading
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from mnist_demo.analysis.network import Layer, Network, to_network_input
from mnist_demo.analysis.operations import (
    Activation,
    Convolution,
    Dense,
    Operation,
    Rescaling,
    Reshape,
    UnitNormalization,
)
from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray
from mnist_demo.models.graph_adapter import AdaptedRuntime
from mnist_demo.models.model import Model
from mnist_demo.models.runtime import get_network_path

MAX_LAYER_OPERATIONS = 12
MAX_SKIPPED_OPERATIONS = 40  # bounds the search for the next layer after unsupported ones


@cached(WeakKeyDictionary(), key=lambda model: model, condition=threading.Condition())
def load_network(model: Model) -> Network:
    """Return the NumPy copy of `model`, which is cached for as long as `model` exists.

    Example:
        >>> load_network(load_model("tiny-mlp")).layers["dense_1"].main_operation.kernel.shape
        (784, 16)
    """
    operations = _fold_rescalings(_read_operations(model))
    images = _make_test_images()
    layers, inputs = {}, to_network_input(images)
    for name, outputs in model.compute_activations(images).items():
        for start in range(min(len(operations), MAX_SKIPPED_OPERATIONS)):
            if count := _count_matching_operations(operations[start:], inputs, outputs):
                layers[name] = Layer(tuple(operations[start : start + count]))
                operations = operations[start + count :]
                break
        inputs = outputs
    return Network(layers, is_complete=len(layers) == len(model.model_card.layers))


def _read_operations(model: Model) -> list[Operation]:
    """Return the operations of `model`, for pixels from 0 to 1, on which weights are legible."""
    # The readers are imported lazily: each needs a large schema, and most sessions need neither.
    path = get_network_path(model.directory)
    if path.suffix == ".onnx":
        from mnist_demo.analysis.onnx_weights import read_onnx_operations as read_operations
    else:
        from mnist_demo.analysis.litert_weights import read_litert_operations as read_operations

    operations = list(read_operations(path))
    if isinstance(model.runtime, AdaptedRuntime):
        scaling = model.runtime.adapter.pixel_scaling
        if scaling.l2_axes:
            operations.insert(0, UnitNormalization(scaling.l2_axes))
        if (scaling.scale, scaling.offset) != (1, 0):
            operations.insert(0, Rescaling(scaling.scale, scaling.offset))
    for index, operation in enumerate(operations):
        if isinstance(operation, Dense | Convolution):  # it takes gray levels directly
            operations[index] = _replace_parameters(operation, 255.0, operation.bias)
            return operations
        if isinstance(operation, Rescaling) and _is_division_by_255(operation):
            return operations[:index] + operations[index + 1 :]
        if not isinstance(operation, Reshape):
            break
    return [Rescaling(255.0), *operations]


def _is_division_by_255(rescaling: Rescaling) -> bool:
    return np.allclose(rescaling.scale, 1 / 255) and not np.any(rescaling.offset)


def _fold_rescalings(operations: Iterable[Operation]) -> list[Operation]:
    """Merge a separate bias or batch normalization into the weighted sum that it follows."""
    folded: list[Operation] = []
    for operation in operations:
        match folded[-1:], operation:
            case [Dense() | Convolution() as previous], Rescaling(scale, offset) if all(
                np.shape(values) in ((), (1,), previous.bias.shape) for values in (scale, offset)
            ):
                bias = (previous.bias * scale + offset).astype(np.float32)
                folded[-1] = _replace_parameters(previous, scale, bias)
            case _:
                folded.append(operation)
    return folded


def _replace_parameters(
    operation: Dense | Convolution,
    kernel_scale: FloatArray | float,
    bias: FloatArray,
) -> Dense | Convolution:
    kernel = (operation.kernel * kernel_scale).astype(np.float32, copy=False)
    if isinstance(operation, Dense):
        return Dense(kernel, bias)
    return Convolution(kernel, bias, operation.window)


def _count_matching_operations(
    operations: list[Operation], inputs: FloatArray, expected: FloatArray
) -> int:
    """Return how many of the leading `operations` map `inputs` to `expected`, or 0."""
    values, match_count = inputs, 0
    tolerance = 1e-4 * np.abs(expected).max()
    for count, operation in enumerate(operations[:MAX_LAYER_OPERATIONS], start=1):
        # An activation function that leaves the test images' values unchanged is still needed.
        if match_count and not isinstance(operation, Activation):
            break
        try:
            values = operation.forward(values)
        except ValueError, IndexError:  # the operation belongs to a tensor of another shape
            break
        if values.shape == expected.shape and np.abs(values - expected).max() <= tolerance:
            match_count = count
        elif match_count:
            break
    return match_count


def _make_test_images() -> ImageArray:
    """Return noise, which involves every weight, and a 7, since noise can switch off a layer."""
    images = np.zeros((2, IMAGE_SIZE, IMAGE_SIZE), np.uint8)
    images[0] = np.random.default_rng(0).integers(256, size=images[0].shape)
    images[1, 6:9, 7:20] = images[1, 6:25, 17:20] = 255
    return images
