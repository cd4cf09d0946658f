"""Describe an ONNX file as an `OperatorGraph`."""

import math
import re
from collections.abc import Mapping
from copy import deepcopy
from functools import partial

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mnist_demo.errors import UserError
from mnist_demo.model_import.onnx_file import ML_DOMAIN, list_node_inputs, parse_onnx_model
from mnist_demo.model_import.operator_graph import (
    Operator,
    OperatorGraph,
    OperatorKind,
    TensorId,
    check_operator_limits,
    count_rows,
    generate_test_inputs,
    get_batch_size,
    make_dynamic_size_error,
    remove_batch_axis,
    resolve_input_shape,
    supports_any_batch_size,
)
from mnist_demo.models.onnx_runtime import MAX_UNTRUSTED_MEGABYTES, OnnxRuntime
from mnist_demo.models.runtime import IMPORTED_ONNX_FILE

MAX_FIXED_BATCH_SIZE = 10_000
MIN_OPSET_VERSION = 7  # ONNX Runtime lacks most operators of earlier versions

_OPERATOR_TYPES: dict[OperatorKind, str] = {
    "conv": "Conv ConvTranspose ConvInteger QLinearConv FusedConv",
    "pool": "MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool "
    "QLinearAveragePool QLinearGlobalAveragePool",
    "dense": "Gemm MatMul MatMulInteger QLinearMatMul QGemm FusedGemm FusedMatMul "
    "DynamicQuantizeMatMul MatMulIntegerToFloat "
    "LinearClassifier SVMClassifier TreeEnsembleClassifier",
    "recurrent": "LSTM GRU RNN",
    "softmax": "Softmax QLinearSoftmax",
    "log_softmax": "LogSoftmax",
    "sigmoid": "Sigmoid",
    "elementwise": "Add Sub Mul Div BatchNormalization LayerNormalization InstanceNormalization "
    "Relu LeakyRelu PRelu Elu Selu Celu Gelu Mish Swish Tanh Softplus Softsign Clip HardSwish "
    "QLinearAdd QLinearMul QLinearLeakyRelu Normalizer",
    "reshape": "Reshape Flatten Squeeze Unsqueeze Identity Dropout Cast "
    "QuantizeLinear DequantizeLinear",
}
_KINDS = {name: kind for kind, names in _OPERATOR_TYPES.items() for name in names.split()}
# For each operator whose output size depends on the values of inputs, the slice of those inputs.
_SIZE_INPUTS = dict.fromkeys(("ConstantOfShape", "NonZero", "Range", "Unique"), slice(None))
_SIZE_INPUTS |= dict.fromkeys(
    "Compress Expand OneHot Pad Reshape Resize Slice Split Tile TopK Upsample".split(),  # noqa: SIM905
    slice(1, None),
)


def read_onnx_graph(content: bytes) -> OperatorGraph:
    """Validate and describe the content of an .onnx file, or raise UserError."""
    model = parse_onnx_model(content)
    _rename_tensors(model.graph)
    dimensions = model.graph.input[0].type.tensor_type.shape.dim
    input_shape = resolve_input_shape([max(axis.dim_value, 0) for axis in dimensions])
    for dimension, size in zip(dimensions, input_shape, strict=True):
        dimension.dim_value = size
    batch_size, output = get_batch_size(input_shape), model.graph.output[0].name
    if batch_size > MAX_FIXED_BATCH_SIZE:
        raise UserError(f"The batch size is {batch_size:,}; the limit is {MAX_FIXED_BATCH_SIZE:,}.")
    dynamic_model = _make_batch_size_dynamic(model, batch_size)
    try:
        # The cheapest run comes first, so that an oversized network is refused quickly.
        try:
            operators = _list_operators(dynamic_model, None)
        except RuntimeError, ValueError:
            is_dynamic = False
        else:
            is_dynamic = supports_any_batch_size(
                OnnxRuntime(model.SerializeToString(), batch_size, is_trusted=False),
                lambda: OnnxRuntime(dynamic_model.SerializeToString(), is_trusted=False),
                output,
            )
        if not is_dynamic:
            operators = _list_operators(model, batch_size)
    except (RuntimeError, ValueError, TypeError) as error:
        raise _translate_runtime_error(error, model) from error
    return OperatorGraph(
        filename=IMPORTED_ONNX_FILE,
        operators=operators,
        output=output,
        fixed_batch_size=None if is_dynamic else batch_size,
        is_channels_first=True,
        serialize=partial(_serialize_model, dynamic_model if is_dynamic else model),
    )


def _rename_tensors(graph: onnx.GraphProto) -> None:
    """Add a prefix to every tensor's name, so that none equals the name of a layer."""
    branches = [attribute.g for node in graph.node for attribute in node.attribute]
    for scope in (graph, *branches):
        for tensor in (*scope.input, *scope.output, *scope.initializer, *scope.value_info):
            tensor.name = f"/{tensor.name}"
        for node in scope.node:
            for names in (node.input, node.output):
                names[:] = [name and f"/{name}" for name in names]


def _make_batch_size_dynamic(model: onnx.ModelProto, batch_size: int) -> onnx.ModelProto:
    """Return a copy of `model` without `batch_size` in its input and in its Reshape nodes."""
    model = deepcopy(model)
    graph = model.graph
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Reshape" and len(node.input) == 2 and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]]).ravel().tolist()
            if shape[:1] == [batch_size] and node.input[0] not in constants:
                # A size of 0 is copied from the input, unless the attribute `allowzero` is set.
                node.input[1] = f"shape{node.output[0]}"
                del node.attribute[:]
                new_shape = np.array([0, *shape[1:]], np.int64)
                graph.initializer.append(numpy_helper.from_array(new_shape, node.input[1]))
    return model


def _list_operators(model: onnx.ModelProto, fixed_batch_size: int | None) -> list[Operator]:
    """Run `model` once to measure its tensors, and check the result against the size limits."""
    graph, batch_size = model.graph, fixed_batch_size or 1
    shapes = _measure_shapes(model, fixed_batch_size)
    pixel_dependent_names = {graph.input[0].name}
    operators = []
    for node in graph.node:
        input_names = list_node_inputs(node)
        inputs = [name for name in input_names if name in pixel_dependent_names]
        if not inputs or node.op_type in ("Shape", "Size"):
            continue
        if set(inputs) & set(node.input[_SIZE_INPUTS.get(node.op_type, slice(0))]):
            raise make_dynamic_size_error(node.op_type)
        pixel_dependent_names.update(node.output)
        # The outputs of a scikit-learn classifier are its label and its scores.
        output = node.output[-1] if node.domain == ML_DOMAIN else next(filter(None, node.output))
        shape = remove_batch_axis(shapes[output], batch_size)
        attributes = {attribute.name: attribute.ints for attribute in node.attribute}
        constant_shapes = {name: shapes.get(name, ()) for name in input_names if name not in inputs}
        if node.domain == ML_DOMAIN:  # these operators store their weights as attributes
            constant_shapes[output] = (sum(len(item.floats) for item in node.attribute),)
        kind = _KINDS.get(node.op_type, "other")
        kernel_shape = max(constant_shapes.values(), key=len, default=())
        operator = Operator(
            kind=kind,
            inputs=list(inputs),
            output=output,
            output_shape=(*shape[1:], shape[0]) if len(shape) == 3 or kind == "conv" else shape,
            constant_sizes={name: math.prod(shape) for name, shape in constant_shapes.items()},
            input_row_count=count_rows(shapes[inputs[0]], batch_size),
            kernel_size=kernel_shape[2] if kind == "conv" and len(kernel_shape) == 4 else 0,
            stride=(attributes.get("strides") or [1])[0] if kind == "conv" else 1,
        )
        operators.append(operator)
    check_operator_limits(operators)
    return operators


def _measure_shapes(
    model: onnx.ModelProto, fixed_batch_size: int | None
) -> dict[str, tuple[int, ...]]:
    """Return the shape of every tensor. Static inference cannot follow a computed Reshape."""
    graph = model.graph
    names = [graph.input[0].name, *(name for node in graph.node for name in node.output if name)]
    probe_model = deepcopy(model)
    del probe_model.graph.output[:]
    probe_model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[1:])
    runtime = OnnxRuntime(probe_model.SerializeToString(), fixed_batch_size, is_trusted=False)
    inputs = generate_test_inputs(fixed_batch_size or 1)
    input_shape = [axis.dim_value or 1 for axis in graph.input[0].type.tensor_type.shape.dim]
    values = [inputs.reshape(input_shape), *runtime.run_batch(inputs, names[1:])]
    shapes = {name: getattr(value, "shape", ()) for name, value in zip(names, values, strict=True)}
    return shapes | {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}


def _serialize_model(model: onnx.ModelProto, outputs: Mapping[str, TensorId]) -> bytes:
    model = deepcopy(model)
    del model.graph.output[:]
    for name, tensor in outputs.items():
        model.graph.node.append(helper.make_node("Identity", [str(tensor)], [name]))
        model.graph.output.add(name=name)
    return model.SerializeToString()


def _translate_runtime_error(error: Exception, model: onnx.ModelProto) -> UserError:
    if "Available memory" in str(error):
        return UserError(f"The model needs over {MAX_UNTRUSTED_MEGABYTES:,} MB for one batch.")
    opset_version = {opset.domain: opset.version for opset in model.opset_import}.get("", 0)
    if re.search("Unsupported model IR version|official support for domain", str(error)):
        return UserError(
            f"The file (IR version {model.ir_version}, opset {opset_version}) is newer than the "
            "installed ONNX Runtime: export it with opset_version=18."
        )
    if "NOT_IMPLEMENTED" in str(error) and 0 < opset_version < MIN_OPSET_VERSION:
        return UserError(
            f"The ONNX opset must be at least {MIN_OPSET_VERSION}; got {opset_version}: "
            "export the model again, or upgrade it with onnx.version_converter."
        )
    # The message starts with an error code, and may name ONNX Runtime's own source files.
    tokens = str(error).split(" : ")[-1].split()
    reason = " ".join(token for token in tokens if "onnxruntime" not in token)[:200].rstrip(".")
    return UserError(f"ONNX Runtime cannot run the model: {reason}.")
