"""Group a graph's operators into the layers that the pages display."""

import math
from collections import Counter, defaultdict
from copy import replace
from typing import NamedTuple

from mnist_demo.errors import UserError
from mnist_demo.model_import.operator_graph import (
    WEIGHTED_KINDS,
    Operator,
    OperatorGraph,
    TensorId,
)
from mnist_demo.models.architecture import LOGITS_LAYER, LayerSpec

_OUTPUT_ACTIVATIONS = ("softmax", "log_softmax", "sigmoid")
_POSTPROCESSING_KINDS = ("elementwise", "sigmoid", "reshape")


class GraphLayers(NamedTuple):
    layers: list[LayerSpec]  # the last one is the logits
    tensors: dict[str, TensorId]  # the output of each layer, by name
    output_activations: list[str]  # those that the graph applies to its logits, in order


class _Layer(NamedTuple):
    prefix: str
    first: Operator
    last: Operator  # its output is the layer's output


def find_layers(graph: OperatorGraph) -> GraphLayers:
    """Return the convolution, pooling and dense layers of `graph`, followed by its logits."""
    producers = {operator.output: operator for operator in graph.operators}
    logits, output_activations = _find_logits(producers, graph.output)
    operators = graph.operators[: graph.operators.index(logits) + 1]
    layers = _group_operators(operators)
    if layers and _skip_reshapes(producers, layers[-1].last) is _skip_reshapes(producers, logits):
        output_operator = layers.pop().first
        # The novelty detector reads the last hidden layer, which here may be a sum or an LSTM.
        features = producers.get(output_operator.inputs[0])
        if features and _is_unlisted_hidden_layer(features, layers, operators, producers):
            layers.append(_Layer("features", features, features))
        layers.append(_Layer(LOGITS_LAYER, output_operator, logits))
    else:
        layers.append(_Layer(LOGITS_LAYER, logits, logits))
    layer_specs = _describe_layers(layers, operators)
    tensors = {
        spec.name: layer.last.output for spec, layer in zip(layer_specs, layers, strict=True)
    }
    return GraphLayers(layer_specs, tensors, output_activations)


def _find_logits(
    producers: dict[TensorId, Operator], output: TensorId
) -> tuple[Operator, list[str]]:
    """Return the operator that computes the logits, and the names of the activations after it."""
    logits, activations = producers.get(output), list[str]()
    while logits and (last := _skip_reshapes(producers, logits)).kind in _OUTPUT_ACTIVATIONS:
        activations.insert(0, last.kind)
        logits = producers.get(last.inputs[0])
    if not logits:
        raise UserError("The model has no trainable layers.")
    return logits, activations


def _skip_reshapes(producers: dict[TensorId, Operator], operator: Operator) -> Operator:
    """Return the operator that computed the values which `operator` outputs."""
    while operator.kind == "reshape" and operator.inputs[0] in producers:
        operator = producers[operator.inputs[0]]
    return operator


def _group_operators(operators: list[Operator]) -> list[_Layer]:
    """Join each operator that is displayed with the bias, normalization and activation after it."""
    consumers = defaultdict[TensorId, list[Operator]](list)
    for operator in operators:
        for tensor in operator.inputs:
            consumers[tensor].append(operator)
    kernel_use_counts = Counter(map(_get_kernel, operators))
    layers = []
    for first in operators:
        # A kernel that is used repeatedly belongs to an unrolled recurrent layer.
        has_own_kernel = first.constant_sizes and kernel_use_counts[_get_kernel(first)] == 1
        if not (first.kind == "pool" or (first.kind in ("conv", "dense") and has_own_kernel)):
            continue
        last = first
        while len(consumers[last.output]) == 1:
            (successor,) = consumers[last.output]
            is_postprocessing = successor.kind in _POSTPROCESSING_KINDS
            has_same_shape = successor.output_shape == first.output_shape
            if not (is_postprocessing and has_same_shape and len(successor.inputs) == 1):
                break
            last = successor
        if _is_vector(first):
            layers.append(_Layer("pooled" if first.kind == "pool" else "dense", first, last))
        elif len(first.output_shape) == 3 and first.kind != "dense":
            layers.append(_Layer(first.kind, first, last))
    return layers


def _get_kernel(operator: Operator) -> TensorId | None:
    sizes = operator.constant_sizes
    return max(sizes, key=sizes.__getitem__, default=None)


def _is_vector(operator: Operator) -> bool:
    return math.prod(operator.output_shape) == max(operator.output_shape, default=1)


def _is_unlisted_hidden_layer(
    features: Operator,
    layers: list[_Layer],
    operators: list[Operator],
    producers: dict[TensorId, Operator],
) -> bool:
    earlier_operators = operators[: operators.index(features) + 1]
    source = _skip_reshapes(producers, features)
    return (
        _is_vector(features)
        and any(operator.kind in WEIGHTED_KINDS for operator in earlier_operators)
        and not (layers and _skip_reshapes(producers, layers[-1].last) is source)
    )


def _describe_layers(layers: list[_Layer], operators: list[Operator]) -> list[LayerSpec]:
    prefix_counts = Counter[str]()
    layer_specs = []
    for prefix, first, last in layers:
        prefix_counts[prefix] += 1
        spec = LayerSpec(
            f"{prefix}_{prefix_counts[prefix]}", "dense", (math.prod(last.output_shape),), 0
        )
        if prefix == LOGITS_LAYER:
            spec = replace(spec, name=LOGITS_LAYER, kind=LOGITS_LAYER)
        elif prefix in ("conv", "pool"):
            spec = replace(spec, kind=prefix, shape=last.output_shape)
            spec = replace(spec, kernel_size=first.kernel_size, stride=first.stride)
        layer_specs.append(spec)

    # An operator that starts no layer counts toward the previous layer, or else toward the first.
    start_indices = {layer.first.output: index for index, layer in enumerate(layers)}
    index, counted_tensors = 0, set[TensorId]()
    for operator in operators:
        index = start_indices.get(operator.output, index)
        has_weights = operator.kind in (*WEIGHTED_KINDS, "elementwise")
        weight_sizes = {
            tensor: size
            for tensor, size in operator.constant_sizes.items()
            if has_weights and size > 1 and tensor not in counted_tensors
        }
        counted_tensors |= weight_sizes.keys()
        spec = layer_specs[index]
        layer_specs[index] = replace(
            spec,
            parameter_count=spec.parameter_count + sum(weight_sizes.values()),
            multiplication_count=spec.multiplication_count + operator.multiplication_count,
        )
    return layer_specs
