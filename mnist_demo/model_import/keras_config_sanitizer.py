"""Rebuild the model config of an untrusted file so that it names only standard layers.

Keras instantiates any class that a config names. It therefore never receives the file's config,
only a copy built here from an allowlist. The copy also converts Keras 2 options to Keras 3.
"""

import re
from typing import Any

import keras

from mnist_demo.errors import UserError
from mnist_demo.model_import.keras_allowlist import (
    ALLOWED_LAYERS,
    RECURRENT_LAYERS,
    get_refusal_reason,
)
from mnist_demo.model_import.limits import check_network_size

type SerializedObject = dict[str, Any]  # {"class_name": ..., "config": {...}}

_MODEL_CLASSES = ("Sequential", "Model")
# Keras serializes `x + y` or `keras.ops.relu(x)` in a functional model under these module names.
_ALLOWED_OPERATIONS = {
    "keras.src.ops.numpy": "Add|Subtract|Multiply|(True)?Divide|Maximum|Log|Mean|ExpandDims",
    "keras.src.ops.nn": "Relu|Sigmoid|(Log)?Softmax",
}
# These options do not affect inference. Without "dtype", every layer is float32.
_IGNORED_OPTIONS = re.compile(
    r".*_(initializer|regularizer|constraint)|dtype|batch_input_shape|implementation|ragged"
)
_IGNORED_OPTION_MODULES = (
    keras.initializers,
    keras.regularizers,
    keras.constraints,
    keras.dtype_policies,
)
_KERAS_2_DEFAULTS = (("groups", 1), ("time_major", False))  # Keras 3 layers may not accept these
_TENSOR_CLASSES = ("__keras_tensor__", "__numpy__", "__tensor__")


def sanitize_model_config(model_config: SerializedObject) -> SerializedObject:
    """Return a copy of `model_config` that is safe to deserialize, or raise UserError."""
    if _get_class_name(model_config) not in _MODEL_CLASSES:
        raise _make_custom_object_error(model_config["class_name"])
    check_network_size(layer_count=_count_layers(model_config))
    sanitized = _sanitize_object(model_config)
    if sanitized["class_name"] == "Sequential":
        shape = _find_input_shape(model_config) or [None, 28, 28, 1]
        sanitized["build_config"] = {"input_shape": [None, *shape[1:]]}
    return sanitized


def replace_random_crops(value: Any, *, is_identity: bool) -> Any:
    """Return a sanitized config in which each RandomCrop is the layer that it is at inference.

    That is a Resizing layer in Keras 2 and in the documentation, but an Identity in Keras 3.16.
    `is_identity` selects between the two for a config from Keras 3.
    """
    if isinstance(value, list):
        return [replace_random_crops(item, is_identity=is_identity) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") != "RandomCrop":
        return {
            key: replace_random_crops(item, is_identity=is_identity) for key, item in value.items()
        }
    config = value["config"]
    if is_identity and "data_format" in config:  # an option that Keras 3 added
        return value | {"class_name": "Identity", "config": _sanitize_items(config, "name")}
    options = _sanitize_items(config, "name", "height", "width") | {"crop_to_aspect_ratio": True}
    return value | {"class_name": "Resizing", "config": options}


def _get_class_name(serialized: SerializedObject) -> str:
    """Map the private class `Functional` to the public `keras.Model`, which builds one."""
    return "Model" if serialized["class_name"] == "Functional" else serialized["class_name"]


def _sanitize_object(serialized: SerializedObject) -> SerializedObject:
    class_name = _get_class_name(serialized)
    # An .h5 file has no "module" key, and a user-defined class has the value None.
    module = serialized.get("module", "keras") or ""
    if module in _ALLOWED_OPERATIONS and re.fullmatch(_ALLOWED_OPERATIONS[module], class_name):
        config = _sanitize_value(serialized["config"])
    elif module.split(".")[0] not in ("keras", "tf_keras") or ".ops." in module:
        raise _make_custom_object_error(serialized["class_name"])
    elif class_name in _MODEL_CLASSES:
        module, config = "keras", _sanitize_model(class_name, serialized)
    elif class_name == "InputLayer":
        shape = [None, *_find_input_shape(serialized)[1:]]
        module = "keras.layers"
        config = {"name": serialized["config"].get("name"), "batch_shape": shape}
    elif ALLOWED_LAYERS.fullmatch(class_name):
        module, config = "keras.layers", _sanitize_layer_options(class_name, serialized["config"])
    else:
        raise _make_custom_object_error(class_name)
    connections = _sanitize_items(serialized, "name", "inbound_nodes")
    return {"module": module, "class_name": class_name, "config": config, **connections}


def _sanitize_model(class_name: str, serialized: SerializedObject) -> dict[str, Any]:
    original = serialized["config"] if isinstance(serialized["config"], dict) else {}
    config = _sanitize_items(original, "name", "trainable")
    config["layers"] = [_sanitize_object(layer) for layer in _get_layers(serialized)]
    if class_name == "Model":
        config.setdefault("name", None)  # `Model.from_config` requires this key
        for key in ("input_layers", "output_layers"):
            config[key] = _get_single_endpoint(_sanitize_value(original[key]))
        _convert_node_indices(config)
    return config


def _sanitize_items(mapping: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: _sanitize_value(mapping[key]) for key in keys if key in mapping}


def _get_single_endpoint(endpoints: Any) -> list[Any]:
    """Return a model's only input or output, as [layer_name, node_index, tensor_index]."""
    endpoints = list(endpoints.values()) if isinstance(endpoints, dict) else endpoints
    if isinstance(endpoints[0], str):
        return list(endpoints)
    if len(endpoints) > 1:
        raise UserError(
            f"The model must have one input and one output; got {len(endpoints)} inputs or outputs."
        )
    return _get_single_endpoint(endpoints[0])


def _convert_node_indices(config: dict[str, Any]) -> None:
    """Decrement Keras 2 node indices, which count the construction of a nested model as node 0."""
    class_names = {layer["name"]: layer["class_name"] for layer in config["layers"]}
    nodes = [node for layer in config["layers"] for node in layer["inbound_nodes"]]
    references = [reference for node in nodes if isinstance(node, list) for reference in node]
    if references and class_names[config["output_layers"][0]] == "Sequential":
        references.append(config["output_layers"])
    for reference in references:
        if class_names[reference[0]] in _MODEL_CLASSES:
            reference[1] = max(reference[1] - 1, 0)


def _sanitize_layer_options(class_name: str, original: dict[str, Any]) -> dict[str, Any]:
    options = {}
    for key, value in original.items():
        if _IGNORED_OPTIONS.fullmatch(key):
            _check_ignored_option(value)
        elif key.endswith("activation"):
            options[key] = _sanitize_activation(value)
        elif (key, value) not in _KERAS_2_DEFAULTS:
            options[key] = _sanitize_value(value)
    if options.get("data_format") == "channels_first":
        raise UserError("data_format must be 'channels_last'; got 'channels_first'.")
    if class_name == "BatchNormalization" and isinstance(options.get("axis"), list):
        (options["axis"],) = options["axis"]
    if class_name == "LeakyReLU" and "alpha" in options:
        options["negative_slope"] = options.pop("alpha")
    if re.fullmatch(RECURRENT_LAYERS, class_name):
        options["unroll"] = True  # LiteRT cannot run the symbolic loop
    return options


def _sanitize_activation(value: Any) -> Any:
    if isinstance(value, dict) and value.get("class_name") == "function":
        value = value["config"]
    if not isinstance(value, str):
        return _sanitize_value(value)
    name = value.removesuffix("_v2")  # tf.nn.softmax is serialized as "softmax_v2"
    try:
        keras.activations.get(name)
    except ValueError:
        raise _make_custom_object_error(name) from None
    return name


def _sanitize_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_sanitize_value(item) for item in value]
    if not isinstance(value, dict):
        return value
    class_name = value.get("class_name")
    if class_name == "__tuple__":
        return _sanitize_value(value["items"] if "items" in value else value["config"]["value"])
    if class_name is None or class_name in _TENSOR_CLASSES:
        return {key: _sanitize_value(item) for key, item in value.items()}
    return _sanitize_object(value)


def _check_ignored_option(value: Any) -> None:
    """Raise UserError if `value` is a serialized object of a class that Keras does not define."""
    class_name = value.get("class_name") if isinstance(value, dict) else None
    if class_name in (None, "__tuple__", "Policy"):
        return
    if not any(class_name in dir(module) for module in _IGNORED_OPTION_MODULES):
        raise _make_custom_object_error(str(class_name))


def _find_input_shape(serialized: SerializedObject) -> Any:
    """Return the declared input shape, whose key depends on the Keras version, or None."""
    config = serialized["config"]
    for key in ("batch_shape", "batch_input_shape", "build_input_shape"):
        if key in config and config[key]:  # noqa: RUF019  # `config` may be a list
            return _sanitize_value(config[key])
    return next(map(_find_input_shape, _get_layers(serialized)), None)


def _get_layers(serialized: SerializedObject) -> list[SerializedObject]:
    config = serialized["config"]  # until Keras 2.2, a Sequential config was the list of layers
    return config if isinstance(config, list) else config.get("layers", [])


def _count_layers(serialized: SerializedObject) -> int:
    return sum(_count_layers(layer) or 1 for layer in _get_layers(serialized))


def _make_custom_object_error(class_name: str) -> UserError:
    layer_name = "Lambda" if "lambda" in class_name.lower() else class_name
    if reason := get_refusal_reason(layer_name):
        return UserError(f"The model contains a {layer_name}, which {reason}.")
    return UserError(
        f"The model uses {class_name[:40]!r}, which is not a supported standard layer: "
        "loading a custom object would require running its code."
    )
