"""Write a network to a model directory, with the precomputed arrays that the pages need."""

from pathlib import Path

import keras
import tensorflow as tf

from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.architecture import LayerSpec
from mnist_demo.models.litert_runtime import LiteRTRuntime
from mnist_demo.models.model import KERAS_FILE
from mnist_demo.models.precomputation import Accuracies, write_model_arrays
from mnist_demo.models.runtime import LITERT_FILE
from mnist_demo.training.network import INPUT_SHAPE

# These layers are grouped with the preceding layer: its exported output is taken after them.
POSTPROCESSING_LAYERS = (
    keras.layers.BatchNormalization,
    keras.layers.Activation,
    keras.layers.ReLU,
    keras.layers.LeakyReLU,
    keras.layers.ELU,
    keras.layers.PReLU,
)


def export_model(
    network: keras.Sequential,
    layers: list[LayerSpec],
    datasets: list[Dataset],
    classes: tuple[str, ...],
    output_directory: Path,
) -> Accuracies:
    """Write the Keras file, the LiteRT file and `arrays.npz`, and evaluate the model.

    Args:
        network: A network that maps raw pixels to probabilities.
        layers: The layers that become named outputs of the LiteRT file.
        datasets: The training datasets. The accuracies are measured on the first.
        classes: The class names, in the order of the network's outputs.
        output_directory: An existing directory.
    """
    network.save(output_directory / KERAS_FILE)
    litert_content = _convert_to_litert(network, layers)
    (output_directory / LITERT_FILE).write_bytes(litert_content)
    runtime = LiteRTRuntime(litert_content)
    return write_model_arrays(runtime, layers, datasets, classes, output_directory)


def _convert_to_litert(network: keras.Sequential, layers: list[LayerSpec]) -> bytes:
    """Export one named output per layer, so that the Inside page needs no TensorFlow."""
    output_names = {layer.name for layer in layers}

    def compute_outputs(activations: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs, output_name = {}, None
        for layer in network.layers[:-1]:
            activations = layer(activations, training=False)
            if not isinstance(layer, POSTPROCESSING_LAYERS):
                output_name = layer.name if layer.name in output_names else None
            if output_name:
                outputs[output_name] = activations
        return outputs

    function = tf.function(compute_outputs, autograph=False).get_concrete_function(
        tf.TensorSpec([None, *INPUT_SHAPE], name="pixels")
    )
    trackable = tf.Module()  # the converter requires an object that owns the variables
    trackable.weights = [variable.value for variable in network.weights]
    return tf.lite.TFLiteConverter.from_concrete_functions([function], trackable).convert()
