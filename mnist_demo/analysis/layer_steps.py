"""The arithmetic behind one output of a layer: a neuron, or one position of a sliding window."""

from typing import NamedTuple

import numpy as np

from mnist_demo.analysis.network import Layer
from mnist_demo.analysis.operations import Convolution, Dense, Pooling
from mnist_demo.array_types import FloatArray


class NeuronSteps(NamedTuple):
    """A neuron's weighted sum: `(inputs * weights).sum() + bias`."""

    inputs: FloatArray  # (input_count,)
    weights: FloatArray  # (input_count,)
    bias: float

    @property
    def products(self) -> FloatArray:
        return self.inputs * self.weights

    @property
    def weighted_sum(self) -> float:
        return float(self.products.sum()) + self.bias


def compute_neuron_steps(layer: Layer, layer_inputs: FloatArray, unit_index: int) -> NeuronSteps:
    """Return the terms of one unit of a dense `layer`, for a batch of one in `layer_inputs`."""
    dense = layer.main_operation
    assert isinstance(dense, Dense)
    inputs = layer.compute_main_inputs(layer_inputs).ravel()
    return NeuronSteps(inputs, dense.kernel[:, unit_index], float(dense.bias[unit_index]))


class WindowSteps(NamedTuple):
    """One position of a convolution or a pooling, as seen on one of its input channels."""

    channel_index: int  # for a convolution, the channel with the largest weights in this filter
    input_map: FloatArray  # (height, width)
    corner: tuple[int, int]  # the window's top row and left column; negative in the padding
    patch: FloatArray  # (size, size): the values under the window
    kernel: FloatArray | None  # (size, size), or None for a pooling
    other_channels_sum: float
    bias: float
    result: float  # before the activation function


def compute_window_steps(
    layer: Layer, layer_inputs: FloatArray, map_index: int, position: tuple[int, int]
) -> WindowSteps:
    """Return the terms of one value of a convolution or pooling `layer`.

    Args:
        layer: The layer to explain.
        layer_inputs: Its input, as a batch of one.
        map_index: The index of the feature map.
        position: The row and the column in that map.
    """
    operation = layer.main_operation
    assert isinstance(operation, Convolution | Pooling)
    window, inputs = operation.window, layer.compute_main_inputs(layer_inputs)
    top, left = (index * window.stride - window.padding[0] for index in position)
    if isinstance(operation, Pooling):
        inputs = inputs[..., map_index, None]
        patch = window.extract_patches(inputs)[0][position][..., 0]
        result = operation.forward(inputs)[0][position].item()
        return WindowSteps(map_index, inputs[0, ..., 0], (top, left), patch, None, 0, 0, result)

    patches, kernels = window.extract_patches(inputs)[0][position], operation.kernel[..., map_index]
    channel_index = int(np.abs(kernels).sum(axis=(0, 1)).argmax())
    channel_sums, bias = (patches * kernels).sum(axis=(0, 1)), float(operation.bias[map_index])
    return WindowSteps(
        channel_index=channel_index,
        input_map=inputs[0, ..., channel_index],
        corner=(top, left),
        patch=patches[..., channel_index],
        kernel=kernels[..., channel_index],
        other_channels_sum=float(np.delete(channel_sums, channel_index).sum()),
        bias=bias,
        result=float(channel_sums.sum()) + bias,
    )


def apply_activation(layer: Layer, weighted_sums: FloatArray, unit_index: int) -> FloatArray:
    """Return what one unit or filter of `layer` outputs for each of `weighted_sums`."""
    values = weighted_sums[:, None]
    for operation in layer.output_operations:
        values = operation.forward(values)  # batch normalization adds a column for each unit
    return values.reshape(len(weighted_sums), -1)[:, unit_index if values.shape[-1] > 1 else 0]
