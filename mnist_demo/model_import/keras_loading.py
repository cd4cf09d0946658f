"""Load an untrusted Keras file without executing any code that it contains."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import keras

from mnist_demo.errors import UserError
from mnist_demo.model_import.keras_config_sanitizer import (
    SerializedObject,
    replace_random_crops,
    sanitize_model_config,
)
from mnist_demo.model_import.keras_file import KerasFile
from mnist_demo.model_import.keras_graph import finalize_normalization_layers
from mnist_demo.model_import.keras_limits import check_network_limits

logger = logging.getLogger(__name__)

_INVALID_CONFIG_MESSAGE = "The model config is corrupt or from an unsupported Keras version."


def load_untrusted_network(keras_file: KerasFile) -> keras.Model:
    """Return the network that `keras_file` describes, or raise UserError."""
    with translate_keras_errors(_INVALID_CONFIG_MESSAGE):
        model_config = sanitize_model_config(keras_file.model_config)
    identity_config = replace_random_crops(model_config, is_identity=True)
    resizing_config = replace_random_crops(model_config, is_identity=False)
    if identity_config != resizing_config:
        with suppress(UserError):  # unless the weights depend on the cropped size
            return _build_network(identity_config, keras_file)
    return _build_network(resizing_config, keras_file)


def _build_network(model_config: SerializedObject, keras_file: KerasFile) -> keras.Model:
    with translate_keras_errors(_INVALID_CONFIG_MESSAGE):
        # Keras remembers unallocated weights per thread, and would allocate them at its next call.
        with ThreadPoolExecutor(1) as executor:
            executor.submit(_check_config_limits, deepcopy(model_config)).result()
        network = keras.saving.deserialize_keras_object(model_config, safe_mode=True)
    with TemporaryDirectory() as directory:
        weights_path = Path(directory, "model" + keras_file.weights_suffix)
        weights_path.write_bytes(keras_file.weights_content)
        with translate_keras_errors("The weights do not match the layers: save the model again."):
            network.load_weights(weights_path)
    finalize_normalization_layers(network)
    return network


def _check_config_limits(model_config: SerializedObject) -> None:
    """Build the network without allocating weights, so that an oversized one is safe to measure."""
    with keras.StatelessScope(initialize_variables=False):
        check_network_limits(keras.saving.deserialize_keras_object(model_config))


@contextmanager
def translate_keras_errors(error_message: str) -> Iterator[None]:
    """Log an exception from Keras and raise `UserError(error_message)` in its place.

    For an unusual network Keras can raise any exception type, with a very long message.
    """
    try:
        yield
    except UserError, OSError:
        raise
    except Exception as error:
        logger.warning("Keras raised %s: %.500s", type(error).__name__, error)
        raise UserError(error_message) from error
