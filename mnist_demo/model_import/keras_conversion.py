"""Convert an imported network to the standard form: raw pixels, named layers and one softmax."""

import re
from collections import Counter
from copy import replace
from typing import NamedTuple

import keras
import numpy as np
from keras import layers

from mnist_demo.array_types import FloatArray
from mnist_demo.errors import UserError
from mnist_demo.model_import.keras_allowlist import AUGMENTATION_LAYERS
from mnist_demo.model_import.keras_graph import finalize_normalization_layers, linearize_model
from mnist_demo.model_import.keras_limits import (
    count_multiplications,
    count_weights,
    get_input_shape,
)
from mnist_demo.model_import.limits import are_probabilities, check_outputs
from mnist_demo.models.architecture import LOGITS_LAYER, LayerSpec
from mnist_demo.training.model_export import POSTPROCESSING_LAYERS
from mnist_demo.training.network import INPUT_SHAPE

_OUTPUT_ACTIVATIONS = ("softmax", "log_softmax", "sigmoid")
_INFERENCE_IDENTITY_LAYERS = (layers.Dropout, layers.Identity)


class ConvertedNetwork(NamedTuple):
    network: keras.Sequential  # the first layer is a Rescaling that the caller configures
    layers: list[LayerSpec]
    output_activations: list[str]  # those that the original applied to its logits, in order


def convert_network(original: keras.Model) -> ConvertedNetwork:
    """Rebuild `original` as a Sequential model, and verify that its outputs are unchanged."""
    input_shape = get_input_shape(original)
    # Random inputs are sufficient to determine the shape and range of the outputs.
    test_inputs = np.random.default_rng(0).random((8, *input_shape), np.float32)
    expected = original(test_inputs, training=False).numpy()
    check_outputs(expected)

    # Augmentation is active only in training, where a recipe applies its own.
    sequence = [
        layer
        for layer in linearize_model(original)
        if not re.fullmatch(AUGMENTATION_LAYERS, type(layer).__name__)
    ]
    sequence, output_activations = _remove_output_activations(sequence)
    if input_shape != INPUT_SHAPE:
        sequence.insert(0, layers.Reshape(input_shape))
    if expected.ndim > 2:
        sequence.append(layers.Flatten())
    expected = expected.reshape(len(test_inputs), -1)
    if expected.shape[1] == 1:  # a binary logit z is equivalent to the two logits (0, z)
        sequence += [layers.Reshape((1, 1)), layers.ZeroPadding1D((1, 0)), layers.Flatten()]
    elif not output_activations and are_probabilities(expected):  # such as averaged softmaxes
        sequence.append(_build_logarithm_layer(expected.shape[1]))
        output_activations = ["softmax"]

    network, layer_specs = _build_sequential(sequence)
    _verify_outputs(network, output_activations, test_inputs, expected)
    return ConvertedNetwork(network, layer_specs, output_activations)


def _remove_output_activations(sequence: list[keras.Layer]) -> tuple[list[keras.Layer], list[str]]:
    """Return the layers that compute the logits, and the names of the activations after them."""
    sequence, reshape_layers, activations = list(sequence), [], []
    while sequence:
        layer = sequence.pop()
        activation = getattr(getattr(layer, "activation", None), "__name__", "")
        if isinstance(layer, layers.Flatten | layers.Reshape):
            reshape_layers.append(layer)
        elif isinstance(layer, layers.Softmax):
            activations.append("softmax")
        elif isinstance(layer, layers.Activation) and activation in _OUTPUT_ACTIVATIONS:
            activations.append(activation)
        elif not isinstance(layer, _INFERENCE_IDENTITY_LAYERS):
            if (
                isinstance(layer, layers.Dense | layers.Conv2D)
                and activation in _OUTPUT_ACTIVATIONS
            ):
                activations.append(activation)
                layer.activation = keras.activations.linear
            return [*sequence, layer, *reversed(reshape_layers)], activations[::-1]
    raise UserError("The model has no trainable layers.")


def _build_logarithm_layer(class_count: int) -> keras.Model:
    probabilities = keras.Input((class_count,))
    return keras.Model(probabilities, keras.ops.log(probabilities + 1e-12))


def _build_sequential(sequence: list[keras.Layer]) -> tuple[keras.Sequential, list[LayerSpec]]:
    """Copy the layers under standard names, and describe those that the pages display."""
    logits_index = max(
        index
        for index, layer in enumerate(sequence)
        if not isinstance(layer, POSTPROCESSING_LAYERS)
    )
    inputs = keras.Input(INPUT_SHAPE, name="pixels")
    clones = [layers.Rescaling(1.0, name="scaling")]
    outputs = clones[0](inputs)
    prefix_counts = Counter[str]()
    layer_specs: list[LayerSpec] = []
    parameter_count = multiplication_count = 0
    for index, layer in enumerate(sequence):
        prefix, kind = _classify_layer(layer, len(layer.compute_output_shape(outputs.shape)) - 1)
        prefix_counts[prefix] += 1
        name = f"{prefix}_{prefix_counts[prefix]}"
        if index == logits_index:
            name = kind = LOGITS_LAYER
        clone = type(layer).from_config(layer.get_config() | {"name": name})
        outputs = clone(outputs)
        if layer.weights:
            clone.set_weights(layer.get_weights())
        finalize_normalization_layers(clone)
        clone.trainable = True
        clones.append(clone)
        if kind:
            kernel_size = getattr(layer, "kernel_size", (0,))[0]
            stride = getattr(layer, "strides", (0,))[0] if kernel_size else 1
            layer_specs.append(
                LayerSpec(name, kind, tuple(outputs.shape[1:]), 0, 0, kernel_size, stride)
            )
        # A layer without a spec counts toward the previous spec, or else toward the first one.
        parameter_count += count_weights(clone)
        multiplication_count += count_multiplications(clone)
        if layer_specs:
            last_spec = layer_specs[-1]
            layer_specs[-1] = replace(
                last_spec,
                parameter_count=last_spec.parameter_count + parameter_count,
                multiplication_count=last_spec.multiplication_count + multiplication_count,
            )
            parameter_count = multiplication_count = 0
    return keras.Sequential([inputs, *clones, layers.Softmax(name="probabilities")]), layer_specs


def _classify_layer(layer: keras.Layer, output_rank: int) -> tuple[str, str]:
    """Return the name prefix and the `LayerSpec.kind` of `layer`; "" if it is not displayed."""
    kind, class_name = {1: "dense", 3: "conv"}.get(output_rank, ""), type(layer).__name__
    if "Pooling" in class_name:
        return ("pool", "pool") if output_rank == 3 else ("pooled", kind)
    if (
        not layer.weights
        or isinstance(layer, POSTPROCESSING_LAYERS)
        or "Normalization" in class_name
    ):
        return class_name.lower(), ""
    if isinstance(layer, keras.Model):
        return "block", kind
    return "conv" if "Conv" in class_name else class_name.lower(), kind


def _verify_outputs(
    network: keras.Sequential,
    output_activations: list[str],
    test_inputs: FloatArray,
    expected: FloatArray,
) -> None:
    actual = test_inputs.reshape(-1, *INPUT_SHAPE)
    for layer in network.layers[:-1]:
        actual = layer(actual, training=False)
    actual = actual[:, -expected.shape[1] :]
    for activation in output_activations:
        actual = keras.activations.get(activation)(actual)
    if not np.allclose(actual, expected, rtol=1e-3, atol=1e-3):
        raise UserError("The model cannot be imported: its outputs change when it is converted.")
