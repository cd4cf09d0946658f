"""Parse an untrusted ONNX file, and reduce it to standard operators with one input and output."""

import math
import re
from collections.abc import Iterator

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message

from mnist_demo.errors import UserError
from mnist_demo.model_import.file_formats import CORRUPT_FILE_MESSAGE
from mnist_demo.model_import.limits import (
    check_endpoint_count,
    check_network_size,
    make_custom_operator_error,
)

ML_DOMAIN = "ai.onnx.ml"  # scikit-learn's estimators

# Other domains have operators that load libraries or compiled code.
_STANDARD_DOMAINS = ("", "ai.onnx", ML_DOMAIN)
# ONNX Runtime's own quantizer and optimizer write these. They only do arithmetic.
_ALLOWED_EXTENSIONS = re.compile(
    r"com\.microsoft\.(QLinear(Add|Mul|Sigmoid|Softmax|LeakyRelu|(Global)?AveragePool)|QGemm"
    r"|Fused(Conv|Gemm|MatMul)|DynamicQuantizeMatMul|MatMulIntegerToFloat)"
)
# The work that these do cannot be measured in advance, or differs from one call to the next.
_REFUSED_OPERATORS = (
    "Loop", "Scan", "SequenceMap", "Bernoulli", "Multinomial",
    "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike",
)  # fmt: skip
# PyTorch exports `squeeze` as an If with these in its branches.
_BRANCH_OPERATORS = ("Constant", "Identity", "Squeeze", "Unsqueeze")
_FLOAT_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
_TYPICAL_CLASS_COUNT = 10
_EXTERNAL_DATA_MESSAGE = (
    "The file refers to other files on disk for its weights, such as an .onnx.data file, which is "
    "not allowed. Export it with external_data=False, or merge the files and import the result:\n"
    "    import onnx\n"
    '    onnx.save(onnx.load("model.onnx"), "merged.onnx")'
)


def parse_onnx_model(content: bytes) -> onnx.ModelProto:
    """Return the model in `content` without its metadata and unused nodes, or raise UserError."""
    try:
        model = onnx.ModelProto.FromString(content)  # unlike `onnx.load`, opens no other file
    except DecodeError as error:
        raise UserError(CORRUPT_FILE_MESSAGE) from error
    if not model.graph.node or not model.opset_import:
        raise UserError(CORRUPT_FILE_MESSAGE)
    tensors = list(_find_tensors(model))
    if any(tensor.external_data or tensor.data_location for tensor in tensors):
        raise UserError(_EXTERNAL_DATA_MESSAGE)
    check_network_size(parameter_count=sum(math.prod(tensor.dims) for tensor in tensors))
    if model.functions:
        try:
            model = onnx.inliner.inline_local_functions(model)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise UserError(CORRUPT_FILE_MESSAGE) from error
    del model.metadata_props[:], model.training_info[:], model.graph.value_info[:]
    check_network_size(operator_count=len(model.graph.node))
    _select_output(model.graph)
    _remove_unused_nodes(model.graph)
    _remove_constant_inputs(model)
    for node in model.graph.node:
        _check_node(node)
        if node.op_type == "Dropout":  # a model exported in training mode has random outputs
            del node.input[1:]
    return model


def list_node_inputs(node: onnx.NodeProto) -> list[str]:
    """Return the tensors that `node` reads, including those that only its branches name."""
    branch_nodes = [inner for attribute in node.attribute for inner in attribute.g.node]
    return [name for reader in (*branch_nodes, node) for name in reader.input if name]


def _find_tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Yield every tensor at any depth: initializers, attributes, subgraphs and functions."""
    for field, value in message.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                if isinstance(child, onnx.TensorProto):
                    yield child
                elif isinstance(child, onnx.SparseTensorProto):
                    raise UserError("The model has sparse weights: export it with dense ones.")
                elif not isinstance(child, onnx.ValueInfoProto):
                    yield from _find_tensors(child)


def _select_output(graph: onnx.GraphProto) -> None:
    """Keep the output with the class scores. A model may also output the label or its features."""
    # ZipMap converts the probabilities to dictionaries.
    names = [node.input[0] for node in graph.node if node.op_type == "ZipMap" and node.input]
    widths = {
        output.name: _get_declared_width(output)
        for output in graph.output
        if output.type.tensor_type.elem_type in _FLOAT_TYPES
    }
    if widths and all(widths.values()):
        names.append(min(widths, key=lambda name: abs(widths[name] - _TYPICAL_CLASS_COUNT)))
    else:
        names.extend(widths)
    if not names and graph.output:
        raise UserError("The model must output one value per class; got only integer outputs.")
    check_endpoint_count(len(names), "outputs")
    del graph.output[:]
    graph.output.add(name=names[0])


def _get_declared_width(output: onnx.ValueInfoProto) -> int:
    """Return the number of values per image, or 0 if the file does not declare it."""
    sizes = [axis.dim_value for axis in output.type.tensor_type.shape.dim[1:]]
    return math.prod(sizes) if sizes else 0


def _remove_unused_nodes(graph: onnx.GraphProto) -> None:
    used_names = {graph.output[0].name}
    for index in reversed(range(len(graph.node))):  # ONNX requires a topological order
        if used_names.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            used_names.update(list_node_inputs(graph.node[index]))


def _remove_constant_inputs(model: onnx.ModelProto) -> None:
    """Remove the weights from the inputs, where versions of ONNX before 4 had to list them."""
    weight_names = {tensor.name for tensor in model.graph.initializer}
    for index in reversed(range(len(model.graph.input))):
        if model.graph.input[index].name in weight_names:
            del model.graph.input[index]
    model.ir_version = max(model.ir_version, 4)
    check_endpoint_count(len(model.graph.input), "inputs")


def _check_node(node: onnx.NodeProto, is_in_branch: bool = False) -> None:
    operator_name = f"{node.domain}.{node.op_type}".lstrip(".")[:60]
    if node.domain not in _STANDARD_DOMAINS and not _ALLOWED_EXTENSIONS.fullmatch(operator_name):
        raise make_custom_operator_error(operator_name, "ONNX")
    if node.op_type in _REFUSED_OPERATORS or (
        is_in_branch and node.op_type not in _BRANCH_OPERATORS
    ):
        location = " in a conditional branch" if is_in_branch else ""
        raise UserError(
            f"The model uses {operator_name!r}{location}: "
            "loops, conditional layers and random numbers are not supported."
        )
    for attribute in node.attribute:
        for branch_node in attribute.g.node:
            _check_node(branch_node, is_in_branch=True)
