"""Describe an untrusted .tflite file as an `OperatorGraph`."""

import math
import struct
from collections.abc import Mapping
from functools import partial
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from mnist_demo.errors import UserError
from mnist_demo.model_import.file_formats import (
    CORRUPT_FILE_MESSAGE,
    EXTERNAL_REFERENCE_MESSAGE,
    LITERT_IDENTIFIER,
)
from mnist_demo.model_import.limits import (
    check_endpoint_count,
    check_network_size,
    make_custom_operator_error,
)
from mnist_demo.model_import.operator_graph import (
    Operator,
    OperatorGraph,
    OperatorKind,
    TensorId,
    check_operator_limits,
    count_rows,
    get_batch_size,
    make_dynamic_size_error,
    remove_batch_axis,
    resolve_input_shape,
    supports_any_batch_size,
)
from mnist_demo.models.architecture import LOGITS_LAYER
from mnist_demo.models.litert_runtime import LiteRTRuntime
from mnist_demo.models.runtime import IMPORTED_LITERT_FILE

type FlatbufferModel = Any  # a `schema.ModelT`, whose generated annotations are all optional

_OPERATOR_TYPES: dict[OperatorKind, str] = {
    "conv": "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV",
    "pool": "MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D",
    "dense": "FULLY_CONNECTED BATCH_MATMUL",
    "recurrent": "UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN "
    "BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN",
    "softmax": "SOFTMAX",
    "log_softmax": "LOG_SOFTMAX",
    "sigmoid": "LOGISTIC",
    "elementwise": "ADD SUB MUL DIV RELU RELU6 LEAKY_RELU PRELU ELU GELU TANH HARD_SWISH",
    "reshape": "RESHAPE SQUEEZE EXPAND_DIMS CAST QUANTIZE DEQUANTIZE",
}
_KINDS = {name: kind for kind, names in _OPERATOR_TYPES.items() for name in names.split()}
_TYPE_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_CUSTOM_TYPES = ("CUSTOM", "DELEGATE", "STABLEHLO_CUSTOM_CALL")
# The work that these do cannot be measured in advance, or differs from one call to the next.
_REFUSED_TYPES = (
    "WHILE", "IF", "CALL", "CALL_ONCE", "STABLEHLO_WHILE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE",
    "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL", "STABLEHLO_RNG_BIT_GENERATOR",
)  # fmt: skip
# For each operator whose output size depends on the values of inputs, the slice of those inputs.
_SIZE_INPUTS = dict.fromkeys(("RANGE", "UNIQUE", "WHERE"), slice(None))
_SIZE_INPUTS |= dict.fromkeys(("FILL", "TRANSPOSE_CONV"), slice(1))
_SIZE_INPUTS |= dict.fromkeys(
    "BROADCAST_TO MIRROR_PAD ONE_HOT PAD PADV2 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR "  # noqa: SIM905
    "SLICE SPARSE_TO_DENSE STRIDED_SLICE TILE TOPK_V2".split(),
    slice(1, None),
)
_PARSE_ERRORS = (struct.error, ValueError, TypeError, LookupError, AttributeError, OverflowError)


def read_litert_graph(content: bytes) -> OperatorGraph:
    """Validate and describe the content of a .tflite file, or raise UserError."""
    try:
        model = _parse_model(content)
        subgraph = model.subgraphs[0]
        input_tensor, output = subgraph.tensors[subgraph.inputs[0]], int(subgraph.outputs[0])
        batch_size = get_batch_size(tuple(input_tensor.shape))
        content = _serialize_model(model, {LOGITS_LAYER: output})
    except _PARSE_ERRORS as error:
        raise UserError(CORRUPT_FILE_MESSAGE) from error
    try:
        # Allocation recomputes the shapes that the file declares, and runs nothing.
        interpreter = Interpreter(
            model_content=content,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
        operators = _list_operators(model, interpreter, batch_size)
        check_operator_limits(operators)
        is_dynamic = supports_any_batch_size(
            LiteRTRuntime(content, batch_size), partial(LiteRTRuntime, content), LOGITS_LAYER
        )
    except (RuntimeError, ValueError, LookupError) as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise UserError(f"LiteRT cannot run the model: {reason}.") from error
    return OperatorGraph(
        filename=IMPORTED_LITERT_FILE,
        operators=operators,
        output=output,
        fixed_batch_size=None if is_dynamic else batch_size,
        is_channels_first=False,
        serialize=partial(_serialize_model, model),
        input_range=_get_input_range(interpreter.get_input_details()[0]),
    )


def _parse_model(content: bytes) -> FlatbufferModel:
    """Return the inference graph alone, with a fully specified input shape."""
    check_network_size(
        operator_count=schema.Model.GetRootAs(content).Subgraphs(0).OperatorsLength()
    )
    model: FlatbufferModel = schema.ModelT.InitFromPackedBuf(content)
    subgraph = model.subgraphs[0]
    if model.externalBuffers or model.externalBufferGroups:
        raise UserError(EXTERNAL_REFERENCE_MESSAGE)
    for buffer in model.buffers:  # some converters append the weights after the flatbuffer
        if buffer.offset > 1:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    for operator in subgraph.operators:
        _check_operator(model.operatorCodes[operator.opcodeIndex])
    model.subgraphs, model.metadata, model.metadataBuffer = [subgraph], None, None
    check_endpoint_count(len(subgraph.inputs), "inputs")
    check_endpoint_count(len(subgraph.outputs), "outputs")
    weights = [tensor for tensor in subgraph.tensors if _has_data(model, tensor)]
    check_network_size(parameter_count=sum(math.prod(_get_shape(tensor)) for tensor in weights))

    input_tensor = subgraph.tensors[subgraph.inputs[0]]
    signature = input_tensor.shapeSignature  # -1 where the size is unknown
    declared_shape = _get_shape(input_tensor) if signature is None else signature.tolist()
    input_tensor.shape = resolve_input_shape([max(size, 0) for size in declared_shape])
    return model


def _has_data(model: FlatbufferModel, tensor: Any) -> bool:
    return model.buffers[tensor.buffer].data is not None


def _get_shape(tensor: Any) -> list[int]:
    return [] if tensor.shape is None else tensor.shape.tolist()


def _get_type_name(operator_code: Any) -> str:
    # Older files have only the deprecated field, which holds codes up to 127.
    code = max(operator_code.builtinCode, operator_code.deprecatedBuiltinCode)
    return _TYPE_NAMES.get(code, "CUSTOM")


def _check_operator(operator_code: Any) -> None:
    type_name = _get_type_name(operator_code)
    if type_name in _CUSTOM_TYPES:  # includes TensorFlow's Flex operators, which can access files
        name = (operator_code.customCode or b"CUSTOM").decode(errors="replace")[:40]
        raise make_custom_operator_error(name, "LiteRT")
    if type_name in _REFUSED_TYPES:
        raise UserError(
            f"The model uses {type_name!r}: loops, conditional layers, variables and random "
            "numbers are not supported. Import its .keras file instead."
        )


def _list_operators(
    model: FlatbufferModel, interpreter: Interpreter, batch_size: int
) -> list[Operator]:
    subgraph = model.subgraphs[0]
    shapes = {
        details["index"]: tuple(details["shape"].tolist())
        for details in interpreter.get_tensor_details()
    }
    pixel_dependent_indices = {int(subgraph.inputs[0])}
    operators = []
    for node in subgraph.operators:
        type_name = _get_type_name(model.operatorCodes[node.opcodeIndex])
        input_indices = [index for index in node.inputs.tolist() if index >= 0]  # -1 is omitted
        inputs = [index for index in input_indices if index in pixel_dependent_indices]
        if not inputs or type_name == "SHAPE":
            continue
        if set(inputs) & set(input_indices[_SIZE_INPUTS.get(type_name, slice(0))]):
            raise make_dynamic_size_error(type_name)
        pixel_dependent_indices.update(node.outputs.tolist())
        kind, output = _KINDS.get(type_name, "other"), int(node.outputs[0])
        operator = Operator(
            kind=kind,
            inputs=inputs,
            output=output,
            output_shape=remove_batch_axis(shapes[output], batch_size),
            constant_sizes={
                index: math.prod(shapes[index]) for index in input_indices if index not in inputs
            },
            input_row_count=count_rows(shapes[inputs[0]], batch_size),
            kernel_size=shapes[input_indices[1]][1] if kind == "conv" else 0,
            stride=node.builtinOptions.strideH if kind == "conv" else 1,
        )
        operators.append(operator)
    return operators


def _get_input_range(input_details: dict[str, Any]) -> tuple[float, float] | None:
    scale, zero_point = input_details["quantization"]
    if not scale:
        return None
    limits = np.iinfo(input_details["dtype"])
    return scale * (limits.min - zero_point), scale * (limits.max - zero_point)


def _serialize_model(model: FlatbufferModel, outputs: Mapping[str, TensorId]) -> bytes:
    subgraph = model.subgraphs[0]
    subgraph.outputs = list(outputs.values())
    model.signatureDefs = [
        schema.SignatureDefT(
            inputs=[schema.TensorMapT("pixels", int(subgraph.inputs[0]))],
            outputs=[schema.TensorMapT(name, index) for name, index in outputs.items()],
            signatureKey="serving_default",
        )
    ]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=LITERT_IDENTIFIER)
    return bytes(builder.Output())
