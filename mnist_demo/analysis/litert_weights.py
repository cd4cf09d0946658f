"""Read the operations and weights of a .tflite file, without TensorFlow.

The converter has already folded each batch normalization into the weights before it, where that
is possible, so these are the numbers that the model really multiplies by.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mnist_demo.analysis.operations import (
    Activation,
    Convolution,
    Dense,
    Operation,
    Pooling,
    Rescaling,
    Reshape,
    UnitNormalization,
    Window,
)
from mnist_demo.array_types import FloatArray

_OPCODE = schema.BuiltinOperator
_ACTIVATION_NAMES = {
    _OPCODE.RELU: "ReLU",
    _OPCODE.RELU6: "ReLU6",
    _OPCODE.ELU: "ELU",
    _OPCODE.TANH: "tanh",
    _OPCODE.LOGISTIC: "sigmoid",
}
_FUSED_ACTIVATION_NAMES = {
    schema.ActivationFunctionType.RELU: "ReLU",
    schema.ActivationFunctionType.RELU6: "ReLU6",
    schema.ActivationFunctionType.TANH: "tanh",
}


def read_litert_operations(path: Path) -> Iterator[Operation]:
    """Yield the supported operations of the file at `path`, in order."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    yield Reshape(_get_shape(graph.tensors[graph.inputs[0]])[1:])
    for operator in graph.operators or ():
        operator_code = model.operatorCodes[operator.opcodeIndex]
        opcode = max(operator_code.builtinCode, operator_code.deprecatedBuiltinCode)
        inputs = [graph.tensors[index] for index in operator.inputs if index >= 0]
        weights = [
            np.asarray(data).view(np.float32).reshape(_get_shape(tensor))
            for tensor in inputs
            if tensor.type == schema.TensorType.FLOAT32
            and (data := model.buffers[tensor.buffer].data) is not None
        ]
        if not inputs:
            continue
        if opcode == _OPCODE.SUM and (axes := model.buffers[inputs[-1].buffer].data) is not None:
            # Keras writes this layer as five operators, of which the sum has the axes.
            yield UnitNormalization(tuple(np.asarray(axes).view(np.int32).tolist()))
        shapes = _get_shape(inputs[0])[1:], _get_shape(graph.tensors[operator.outputs[0]])[1:]
        options = operator.builtinOptions
        if not (operation := _convert_operator(opcode, options, weights, *shapes)):
            continue
        yield operation
        if opcode == _OPCODE.MEAN:
            yield Reshape(shapes[1])
        if name := _FUSED_ACTIVATION_NAMES.get(getattr(options, "fusedActivationFunction", 0)):
            yield Activation(name)


def _get_shape(tensor: schema.TensorT) -> tuple[int, ...]:
    return () if tensor.shape is None else tuple(map(int, tensor.shape))


def _convert_operator(
    opcode: int,
    options: Any,
    weights: list[FloatArray],
    input_shape: tuple[int, ...],
    output_shape: tuple[int, ...],
) -> Operation | None:
    def get_window(size: int) -> Window:
        if options.padding == schema.Padding.SAME:
            return Window.with_same_padding(size, options.strideH, input_shape[0])
        return Window(size, options.strideH)

    match opcode, weights:
        case _OPCODE.FULLY_CONNECTED, [kernel, *bias] if kernel.ndim == 2:
            return Dense(kernel.T, bias[0] if bias else np.zeros(len(kernel), np.float32))
        case _OPCODE.CONV_2D, [kernel, bias] if kernel.ndim == 4:
            kernel = np.ascontiguousarray(np.moveaxis(kernel, 0, -1))
            return Convolution(kernel, bias, get_window(len(kernel)))
        case _OPCODE.MAX_POOL_2D, []:
            return Pooling("max", get_window(options.filterHeight))
        case _OPCODE.AVERAGE_POOL_2D, []:
            return Pooling("mean", get_window(options.filterHeight))
        case _OPCODE.MEAN, [] if len(input_shape) == 3:  # global average pooling
            return Pooling("mean", Window(input_shape[0], stride=1))
        case _OPCODE.MUL, [scale]:
            return Rescaling(scale=scale)
        case _OPCODE.ADD, [offset]:
            return Rescaling(offset=offset)
        case _OPCODE.SUB, [offset]:
            return Rescaling(offset=-offset)
        case _OPCODE.RESHAPE | _OPCODE.EXPAND_DIMS | _OPCODE.SQUEEZE, []:
            return Reshape(output_shape)
        case _OPCODE.LEAKY_RELU, []:
            return Activation("ReLU", negative_slope=options.alpha)
        case _, [] if opcode in _ACTIVATION_NAMES:
            return Activation(_ACTIVATION_NAMES[opcode])
    return None
