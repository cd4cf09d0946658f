"""Import a Keras file as a standard network, which can be trained further."""

from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from mnist_demo.array_types import FloatArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.errors import UserError
from mnist_demo.model_import.keras_conversion import ConvertedNetwork, convert_network
from mnist_demo.model_import.keras_file import KerasFile
from mnist_demo.model_import.keras_loading import load_untrusted_network, translate_keras_errors
from mnist_demo.model_import.loaded_network import LoadedNetwork, LogitsFunction
from mnist_demo.models.graph_adapter import PixelScaling
from mnist_demo.models.precomputation import Accuracies
from mnist_demo.training.keras_state import preserve_keras_state
from mnist_demo.training.model_export import export_model
from mnist_demo.training.network import INPUT_SHAPE, compute_logits

tf.get_logger().setLevel("ERROR")

_BATCH_SIZE = 64


def load_keras_network(keras_file: KerasFile) -> LoadedNetwork:
    """Build the network in `keras_file` from standard layers, or raise UserError."""
    with preserve_keras_state():
        original = load_untrusted_network(keras_file)
        with translate_keras_errors("The model's layers cannot process a 28x28 image."):
            converted = convert_network(original)
            logits_function = _compile_logits_function(converted.network)
    return LoadedNetwork(
        converted.layers,
        converted.output_activations,
        logits_function,
        partial(_save_network, converted),
        is_trainable=True,
    )


def _compile_logits_function(network: keras.Sequential) -> LogitsFunction:
    compute_batch_logits = tf.function(
        lambda images: compute_logits(network, images, training=False), autograph=False
    ).get_concrete_function(tf.TensorSpec([None, *INPUT_SHAPE]))

    def compute_all_logits(images: FloatArray) -> FloatArray:
        starts = range(0, len(images), _BATCH_SIZE)
        batches = (tf.constant(images[start : start + _BATCH_SIZE, ..., None]) for start in starts)
        return np.concatenate([compute_batch_logits(batch).numpy() for batch in batches])

    return compute_all_logits


def _keep_first_units(layer: keras.Layer, unit_count: int) -> keras.layers.Dense:
    if not isinstance(layer, keras.layers.Dense):
        raise UserError(
            f"A model with over {unit_count} outputs for {unit_count} classes must end in a Dense "
            f"layer; got {type(layer).__name__}."
        )
    smaller_layer = keras.layers.Dense.from_config(layer.get_config() | {"units": unit_count})
    smaller_layer.build((None, layer.kernel.shape[0]))
    smaller_layer.set_weights([weight[..., :unit_count] for weight in layer.get_weights()])
    return smaller_layer


def _save_network(
    converted: ConvertedNetwork, directory: Path, dataset: Dataset, pixel_scaling: PixelScaling
) -> Accuracies:
    network = converted.network
    rescaling_layer = network.layers[0]
    rescaling_layer.scale, rescaling_layer.offset = pixel_scaling.scale, pixel_scaling.offset
    layers = list(network.layers)
    if axes := list(pixel_scaling.l2_axes):
        layers.insert(1, keras.layers.UnitNormalization(axes, name="l2_scaling", dtype="float32"))
    if converted.layers[-1].shape[0] > len(dataset.classes):
        softmax_layer = keras.layers.Softmax(name=layers[-1].name, dtype="float32")
        layers[-2:] = _keep_first_units(layers[-2], len(dataset.classes)), softmax_layer
    if layers != network.layers:
        network = keras.Sequential([keras.Input(INPUT_SHAPE, name="pixels"), *layers])
    with translate_keras_errors("The model uses an operation that LiteRT does not support."):
        return export_model(network, converted.layers, [dataset], dataset.classes, directory)
