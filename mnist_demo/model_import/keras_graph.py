"""Traverse a Keras model, and convert its graph into a sequence of layers."""

from typing import Any

import keras

# Operations from `keras.ops` that have an equivalent Activation layer.
_ACTIVATION_NAMES = {
    "Relu": "relu",
    "Sigmoid": "sigmoid",
    "Softmax": "softmax",
    "LogSoftmax": "log_softmax",
}

type Node = Any  # one call of a layer or an operation; Keras has no public class for it


def linearize_model(layer: keras.Layer) -> list[keras.Layer]:
    """Return layers that compute `layer` when each is applied to the output of the previous one.

    Nested models are flattened. A subgraph with branches becomes a single `keras.Model`.
    """
    if isinstance(layer, keras.Sequential | keras.layers.Pipeline):
        return [item for sublayer in layer.layers for item in linearize_model(sublayer)]
    if not isinstance(layer, keras.Model):
        return [layer]
    nodes = _sort_nodes_topologically(layer.outputs[0])
    last_consumer_indices = {
        id(parent): index for index, node in enumerate(nodes) for parent in node.parent_nodes
    }
    sequence, start_index = [], 0
    max_consumer_index = last_consumer_indices.get(id(nodes[0]), 0)
    for index, node in enumerate(nodes[1:], start=1):
        if max_consumer_index <= index:  # no skip connection bypasses this node
            sequence += _convert_subgraph(nodes[start_index : index + 1])
            start_index = index
        max_consumer_index = max(max_consumer_index, last_consumer_indices.get(id(node), 0))
    return sequence


def _sort_nodes_topologically(output: keras.KerasTensor) -> list[Node]:
    """Return the nodes that `output` depends on, each after its parents."""
    sorted_nodes: dict[int, Node] = {}

    def visit_node(node: Node) -> None:
        if id(node) not in sorted_nodes:
            for parent in node.parent_nodes:
                visit_node(parent)
            sorted_nodes[id(node)] = node

    operation, node_index, _ = output._keras_history  # Keras has no public graph traversal API
    visit_node(operation._inbound_nodes[node_index])
    return list(sorted_nodes.values())


def _convert_subgraph(nodes: list[Node]) -> list[keras.Layer]:
    """Return the layers that map the output of the first node to the output of the last."""
    first_node, last_node = nodes[0], nodes[-1]
    if len(nodes) == 2 and len(last_node.input_tensors) == len(last_node.output_tensors) == 1:
        if isinstance(last_node.operation, keras.Layer):
            return linearize_model(last_node.operation)
        if activation_name := _ACTIVATION_NAMES.get(type(last_node.operation).__name__):
            return [keras.layers.Activation(activation_name)]
    return [keras.Model(first_node.output_tensors[0], last_node.output_tensors[0])]


def list_leaf_layers(layer: keras.Layer) -> list[keras.Layer]:
    """Return every layer in `layer` that is not itself a model, at any depth."""
    if isinstance(layer, keras.Model):
        return [leaf for sublayer in layer.layers for leaf in list_leaf_layers(sublayer)]
    return [layer]


def finalize_normalization_layers(layer: keras.Layer) -> None:
    """Refresh the copy of its weights that each Normalization layer caches."""
    for leaf in list_leaf_layers(layer):
        if isinstance(leaf, keras.layers.Normalization):
            leaf.finalize_state()
