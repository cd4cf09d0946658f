"""Read the operations and weights of an .onnx file, converted to channels-last order."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mnist_demo.analysis.operations import (
    Activation,
    Convolution,
    Dense,
    Operation,
    Pooling,
    Rescaling,
    Reshape,
    Window,
)
from mnist_demo.array_types import IMAGE_SIZE, FloatArray

_ACTIVATION_NAMES = {"Relu": "ReLU", "Elu": "ELU", "Tanh": "tanh", "Sigmoid": "sigmoid"}


def read_onnx_operations(path: Path) -> Iterator[Operation]:
    """Yield the supported operations of the file at `path`, in order."""
    graph = onnx.load_model_from_string(path.read_bytes()).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    channel_count = 1  # of channels-first feature maps that have not been flattened yet
    for node in graph.node:
        options = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        weights = [constants[name] for name in node.input if name in constants]
        if node.op_type == "Constant" and "value" in options:
            constants[node.output[0]] = numpy_helper.to_array(options["value"])
        elif node.op_type == "Identity" and weights:
            constants[node.output[0]] = weights[0]
        elif node.op_type == "Reshape" and len(weights) == 2:
            constants[node.output[0]] = weights[0].reshape(weights[1])
        elif node.op_type == "Transpose" and options.get("perm") == [0, 2, 3, 1]:
            channel_count = 1  # the file is channels-last from here on, as these operations are
        elif operation := _convert_node(node.op_type, options, weights, channel_count):
            if isinstance(operation, Dense):
                yield Reshape((-1,))
                channel_count = 1
            elif isinstance(operation, Convolution):
                channel_count = len(operation.bias)
            yield operation


def _convert_node(
    op_type: str, options: dict[str, Any], weights: list[np.ndarray], channel_count: int
) -> Operation | None:
    float_weights: list[np.ndarray] = [array.astype(np.float32, copy=False) for array in weights]
    match op_type, float_weights:
        case "Gemm" | "MatMul", [kernel, *bias] if kernel.ndim == 2:
            kernel = kernel.T if options.get("transB") else kernel
            if len(kernel) % channel_count == 0:  # reorder the inputs to channels last
                by_channel = kernel.reshape(channel_count, -1, kernel.shape[1])
                kernel = by_channel.swapaxes(0, 1).reshape(kernel.shape)
            return Dense(kernel, _get_bias(bias, kernel))
        case "Conv", [kernel, *bias] if kernel.ndim == 4:
            kernel = np.ascontiguousarray(kernel.transpose(2, 3, 1, 0))
            return Convolution(kernel, _get_bias(bias, kernel), _get_window(len(kernel), options))
        case "MaxPool", []:
            return Pooling("max", _get_window(options["kernel_shape"][0], options))
        case "AveragePool", []:
            return Pooling("mean", _get_window(options["kernel_shape"][0], options))
        case "BatchNormalization", [gamma, beta, mean, variance]:
            scale = gamma / np.sqrt(variance + np.float32(options.get("epsilon", 1e-5)))
            return Rescaling(scale, beta - mean * scale)
        case "Add", [offset]:
            return Rescaling(offset=offset.ravel())
        case "Sub", [offset]:
            return Rescaling(offset=-offset.ravel())
        case "Mul", [scale]:
            return Rescaling(scale=scale.ravel())
        case "Div", [divisor] if divisor.all():
            return Rescaling(scale=1 / divisor.ravel())
        case "LeakyRelu", []:
            return Activation("ReLU", negative_slope=options.get("alpha", 0.01))
        case _, [] if op_type in _ACTIVATION_NAMES:
            return Activation(_ACTIVATION_NAMES[op_type])
    return None


def _get_bias(optional_bias: list[FloatArray], kernel: FloatArray) -> FloatArray:
    return optional_bias[0].ravel() if optional_bias else np.zeros(kernel.shape[-1], np.float32)


def _get_window(size: int, options: dict[str, Any]) -> Window:
    stride = options.get("strides", [1])[0]
    if options.get("auto_pad") == b"SAME_UPPER":
        return Window.with_same_padding(size, stride, IMAGE_SIZE)
    pads = options.get("pads", [0])
    return Window(size, stride, (pads[0], pads[-1]))
