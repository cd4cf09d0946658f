"""Convert a TensorFlow program to LiteRT. This runs the program's code, so never on an upload."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from mnist_demo.errors import UserError
from mnist_demo.model_import.file_formats import SAVED_MODEL_FILE
from mnist_demo.model_import.keras_loading import translate_keras_errors
from mnist_demo.model_import.limits import check_endpoint_count, resolve_image_shape

tf.get_logger().setLevel("ERROR")

_COMMON_INPUT_SHAPES = ((28, 28, 1), (28, 28), (784,))
_CORRUPT_MESSAGE = (
    "The SavedModel is incomplete or corrupt: "
    "it needs saved_model.pb and the variables directory from one save."
)
_UNSUPPORTED_MESSAGE = (
    "The model uses an operation that LiteRT does not support, such as a recurrent layer's loop "
    "or active augmentation: save a model of standard layers as .keras instead."
)


def convert_saved_model(directory: Path) -> bytes:
    """Return the serving function of the SavedModel in `directory`, as a .tflite file."""
    with translate_keras_errors(_CORRUPT_MESSAGE):
        program = SavedModel.FromString((directory / SAVED_MODEL_FILE).read_bytes())
    graphs = [graph for graph in program.meta_graphs if graph.meta_info_def.tags == ["serve"]]
    signatures = {
        key: signature
        for graph in graphs
        for key, signature in graph.signature_def.items()
        if signature.inputs
    }
    if not signatures:
        raise UserError("The SavedModel has no serving signature: save it with model.export().")
    key = "serving_default" if "serving_default" in signatures else min(signatures)
    check_endpoint_count(len(signatures[key].inputs), "inputs")
    if not (directory / "variables/variables.index").is_file() and graphs[0].HasField("saver_def"):
        raise UserError(_CORRUPT_MESSAGE)
    with translate_keras_errors(_CORRUPT_MESSAGE):
        # The current converter cannot load the optimizer that Keras 2 saves with a model.
        converter = tf.compat.v1.lite.TFLiteConverter.from_saved_model(
            str(directory), signature_key=key
        )
    with translate_keras_errors(_UNSUPPORTED_MESSAGE):
        return converter.convert()


def convert_keras_model(model: Any) -> bytes:
    """Return a Keras model in memory, which may have custom layers, as a .tflite file."""
    function = tf.function(lambda inputs: model(inputs, training=False))
    # A subclassed model does not declare its input shape.
    inputs = getattr(model, "inputs", None)
    shapes = [resolve_image_shape(inputs[0].shape[1:])] if inputs else _COMMON_INPUT_SHAPES
    for shape in shapes:
        try:
            concrete_function = function.get_concrete_function(tf.TensorSpec([None, *shape]))
        except ValueError, TypeError:
            continue
        trackable = tf.Module()  # the converter requires an object that owns the variables
        trackable.weights = list(concrete_function.variables)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete_function], trackable)
        with translate_keras_errors(_UNSUPPORTED_MESSAGE):
            return converter.convert()
    raise UserError("The model's layers cannot process a 28x28 image.")
