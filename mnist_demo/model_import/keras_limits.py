"""Measure a Keras network, and check it against the limits."""

import math

import keras

from mnist_demo.array_types import IMAGE_SIZE
from mnist_demo.model_import.keras_graph import list_leaf_layers
from mnist_demo.model_import.limits import Shape, check_network_size, resolve_image_shape


def get_input_shape(network: keras.Model) -> tuple[int, ...]:
    """Return the input shape without the batch axis, or raise UserError if it is not 28x28."""
    return resolve_image_shape(network.inputs[0].shape[1:])


def check_network_limits(network: keras.Model) -> None:
    """Raise UserError if `network` has an unsupported input shape or exceeds a size limit."""
    get_input_shape(network)
    layers = list_leaf_layers(network)
    sequence_lengths = [
        layer.input.shape[1] or IMAGE_SIZE
        for layer in layers
        if isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional)
    ]
    activation_count = sum(
        _count_elements(shape) for layer in layers for shape in _get_output_shapes(layer)
    )
    activation_count += sum(map(_count_attention_scores, layers))
    check_network_size(
        parameter_count=count_weights(network),
        multiplication_count=count_multiplications(network),
        activation_count=activation_count,
        time_step_count=max(sequence_lengths, default=0),
    )


def count_weights(layer: keras.Layer) -> int:
    """Return the number of scalar weights. Unlike `count_params`, accept an unbuilt layer."""
    return sum(math.prod(weight.shape) for weight in layer.weights)


def count_multiplications(layer: keras.Layer) -> int:
    """Count one multiplication per kernel weight and output position."""
    return sum(
        math.prod(weight.shape) * _count_elements(shape[:-1])
        for leaf in list_leaf_layers(layer)
        for shape in _get_output_shapes(leaf)
        for weight in leaf.weights
        if weight.name.endswith("kernel")
    )


def _count_attention_scores(layer: keras.Layer) -> int:
    """An attention layer compares every position with every other, once per head."""
    if not type(layer).__name__.endswith("Attention"):
        return 0
    config = layer.get_config()
    head_count = config.get("num_heads") or config.get("num_query_heads") or 1
    inputs = keras.tree.flatten(layer.input)
    return head_count * max(_count_elements(tensor.shape[1:-1]) for tensor in inputs) ** 2


def _get_output_shapes(layer: keras.Layer) -> list[Shape]:
    """Return the shape of the first output without its batch axis, as a list of at most one."""
    return [tensor.shape[1:] for tensor in keras.tree.flatten(layer.output)[:1]]


def _count_elements(shape: Shape) -> int:
    return math.prod(size or IMAGE_SIZE for size in shape)
