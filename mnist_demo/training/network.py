"""Build or load a Keras network that maps raw pixels to probabilities, and compute its logits."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile

import keras
import tensorflow as tf
from numpy._core._multiarray_umath import __cpu_features__  # no public API lists AVX512BF16

from mnist_demo.array_types import IMAGE_SIZE
from mnist_demo.models.architecture import LOGITS_LAYER, LayerSpec, count_multiplications
from mnist_demo.models.model import KERAS_FILE
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import get_model_directory
from mnist_demo.utils.storage import make_corrupt_file_error

logger = logging.getLogger(__name__)

INPUT_SHAPE = (IMAGE_SIZE, IMAGE_SIZE, 1)
MIN_MIXED_PRECISION_MULTIPLICATIONS = 10_000_000  # per image; smaller networks gain no speed

# A Keras class name and its keyword arguments. Both `build_network` and the exported script use
# these, so their architectures cannot diverge.
type LayerConfig = tuple[str, dict[str, Any]]

_TRUNCATED_NORMAL = {"class_name": "TruncatedNormal", "config": {"stddev": 0.1}}
_INITIALIZERS: dict[str, dict[str, Any]] = {
    "glorot": {},  # the Keras default
    "zeros": {"kernel_initializer": "zeros"},
    "normal": {"kernel_initializer": _TRUNCATED_NORMAL, "bias_initializer": _TRUNCATED_NORMAL},
}


def make_layer_configs(recipe: Recipe, layers: list[LayerSpec]) -> list[LayerConfig]:
    """Expand `layers` into the complete list of Keras layers that `recipe` specifies."""
    # Hidden units that start equal receive equal gradients, so they can never become different.
    auto_init = "glorot" if len(layers) > 1 else "zeros"
    initializers = _INITIALIZERS[auto_init if recipe.init == "auto" else recipe.init]
    hidden_options = initializers | ({"use_bias": False} if recipe.batch_norm else {})
    hidden_suffix: list[LayerConfig] = []
    if recipe.batch_norm:
        # A low momentum lets the moving averages converge within a few hundred steps.
        hidden_suffix.append(("BatchNormalization", {"momentum": 0.9}))
    if recipe.activation != "none":
        hidden_suffix.append(("Activation", {"activation": recipe.activation}))

    configs: list[LayerConfig] = [("Rescaling", {"scale": 1 / 255})]  # from 0-255 to 0-1
    for layer in layers:
        options: dict[str, Any] = {"name": layer.name}
        if layer.name in ("dense_1", LOGITS_LAYER) and ("Flatten", {}) not in configs:
            configs.append(("Flatten", {}))
        match layer.kind:
            case "conv":
                options |= {"filters": layer.shape[-1], "kernel_size": layer.kernel_size}
                options |= {"strides": layer.stride, "padding": recipe.padding}
                configs += [("Conv2D", options | hidden_options), *hidden_suffix]
            case "pool":
                configs.append(("MaxPooling2D", options))
            case "dense":
                options["units"] = layer.shape[0]
                configs += [("Dense", options | hidden_options), *hidden_suffix]
            case _:
                if recipe.dropout > 0:
                    configs.append(("Dropout", {"rate": recipe.dropout}))
                configs.append(("Dense", options | {"units": layer.shape[0]} | initializers))
    return [*configs, ("Softmax", {})]


def build_network(recipe: Recipe, layers: list[LayerSpec]) -> keras.Sequential:
    """Return a newly initialized network."""
    keras_layers = [
        getattr(keras.layers, class_name)(**options)
        for class_name, options in make_layer_configs(recipe, layers)
    ]
    return keras.Sequential([keras.Input(INPUT_SHAPE, name="pixels"), *keras_layers])


def load_saved_network(model_name: str) -> keras.Sequential:
    """Load the Keras network of the registered model `model_name`."""
    path = get_model_directory(model_name) / KERAS_FILE
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (OSError, ValueError, KeyError, TypeError, BadZipFile) as error:
        logger.warning("Keras cannot load %s: %r", path, error)
        raise make_corrupt_file_error(f"The model {model_name!r}", path) from error


def compute_logits(network: keras.Sequential, images: tf.Tensor, training: bool) -> tf.Tensor:
    """Run every layer except the final softmax: a loss on logits is numerically stable."""
    activations = images
    for layer in network.layers[:-1]:
        if _can_fuse_batch_norm(layer, activations):
            activations = _apply_fused_batch_norm(layer, activations, training)
        else:
            activations = layer(activations, training=training)
    return tf.cast(activations, tf.float32)


def _can_fuse_batch_norm(layer: keras.Layer, inputs: tf.Tensor) -> bool:
    return (
        isinstance(layer, keras.layers.BatchNormalization)
        and inputs.shape.rank == 4
        and layer.axis == -1
        and len(layer.trainable_weights) == 2
    )


def _apply_fused_batch_norm(
    layer: keras.layers.BatchNormalization, inputs: tf.Tensor, training: bool
) -> tf.Tensor:
    """Compute `layer(inputs)` in two passes over the batch, where Keras makes about twelve."""
    result = tf.raw_ops.FusedBatchNormV3(
        x=inputs,
        scale=layer.gamma.value,
        offset=layer.beta.value,
        mean=layer.moving_mean.value,
        variance=layer.moving_variance.value,
        epsilon=layer.epsilon,
        exponential_avg_factor=1 - layer.momentum,
        is_training=training,
    )
    if training:
        layer.moving_mean.assign(result.batch_mean)
        layer.moving_variance.assign(result.batch_variance)
    return result.y


@contextmanager
def enable_mixed_precision(network: keras.Sequential, layers: list[LayerSpec]) -> Iterator[None]:
    """Compute in bfloat16 if the CPU supports it and the network is large enough to benefit.

    The weights and the saved model remain float32.
    """
    is_large = count_multiplications(layers) > MIN_MIXED_PRECISION_MULTIPLICATIONS
    mixed_layers = network.layers[1:-1] if is_large and __cpu_features__.get("AVX512BF16") else []
    for layer in mixed_layers:
        layer.dtype_policy = "mixed_bfloat16"
    try:
        yield
    finally:
        for layer in mixed_layers:
            layer.dtype_policy = "float32"
