"""Parse a recipe's layer strings and compute output shapes and sizes, without TensorFlow."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from mnist_demo.array_types import IMAGE_SIZE
from mnist_demo.errors import UserError
from mnist_demo.models.recipe import Recipe

LOGITS_LAYER = "scores"  # the stored name and kind of the output layer
MAX_LAYERS = 24
MAX_PARAMETERS = 20_000_000
MAX_MULTIPLICATIONS = 500_000_000  # per image
MAX_BATCH_VALUES = 100_000_000  # the activations of all layers for one batch are in memory at once
MIN_EVALUATION_BATCH_SIZE = 256  # validation uses at least this batch size

_CONV_PATTERN = re.compile(r"([1-9]\d?)x\1x([1-9]\d{0,3})(?:/([1-4]))?", re.ASCII)


class LayerSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """One layer of a network, as stored in the model card."""

    name: str
    kind: str  # "conv", "pool", "dense" or LOGITS_LAYER
    shape: tuple[int, ...]  # output shape: (height, width, channels) or (units,)
    parameter_count: int = field(name="parameters")
    multiplication_count: int = field(name="multiplications", default=0)
    kernel_size: int = field(name="kernel", default=0)
    stride: int = 1


def plan_layers(recipe: Recipe, class_count: int) -> list[LayerSpec]:
    """Return the layers that `recipe` describes, followed by the output layer.

    Args:
        recipe: Its `conv` and `dense` strings list the hidden layers.
        class_count: The number of units in the output layer.

    Raises:
        UserError: If a layer is invalid or the network exceeds a size limit.

    Example:
        >>> [layer.shape for layer in plan_layers(Recipe(conv="3x3x8, pool"), 10)]
        [(28, 28, 8), (14, 14, 8), (10,)]
    """
    tokens = [(token, _parse_spatial_layer) for token in split_layer_tokens(recipe.conv)]
    tokens += [(token, _parse_dense_layer) for token in split_layer_tokens(recipe.dense)]
    if len(tokens) > MAX_LAYERS:
        raise UserError(f"The network has {len(tokens)} layers; the limit is {MAX_LAYERS}.")
    layers: list[LayerSpec] = []
    kind_counts: Counter[str] = Counter()
    input_shape: tuple[int, ...] = (IMAGE_SIZE, IMAGE_SIZE, 1)
    for token, parse_layer in tokens:
        layer = parse_layer(token, input_shape, recipe)
        if min(layer.shape) < 1:
            height, width, _ = input_shape
            raise UserError(f"The layer {token!r} does not fit its {height}x{width} input.")
        kind_counts[layer.kind] += 1
        layers.append(replace(layer, name=f"{layer.kind}_{kind_counts[layer.kind]}"))
        input_shape = layer.shape
    weight_count = math.prod(input_shape) * class_count
    parameter_count = weight_count + class_count
    layers.append(
        LayerSpec(LOGITS_LAYER, LOGITS_LAYER, (class_count,), parameter_count, weight_count)
    )
    _check_size_limits(layers, recipe.batch_size)
    return layers


def count_parameters(layers: Iterable[LayerSpec]) -> int:
    return sum(layer.parameter_count for layer in layers)


def count_multiplications(layers: Iterable[LayerSpec]) -> int:
    """Return the number of multiplications in the forward pass of one image."""
    return sum(layer.multiplication_count for layer in layers)


def count_activations(layers: Iterable[LayerSpec]) -> int:
    """Return the number of values that all layers output for one image."""
    return sum(math.prod(layer.shape) for layer in layers)


def split_layer_tokens(text: str) -> list[str]:
    """Return one token for each layer in a recipe's `conv` or `dense` string."""
    return text.lower().replace("×", "x").replace(",", " ").replace(";", " ").split()


def _parse_spatial_layer(token: str, input_shape: tuple[int, ...], recipe: Recipe) -> LayerSpec:
    input_size, _, channel_count = input_shape
    if token == "pool":
        return LayerSpec("", "pool", (input_size // 2, input_size // 2, channel_count), 0)
    match = _CONV_PATTERN.fullmatch(token)
    if not match:
        raise UserError(
            f"{token[:30]!r} in conv is not a valid layer: write '3x3x32', '5x5x16/2' or 'pool'."
        )
    kernel_size, filter_count, stride = map(int, match.groups(default="1"))
    position_count = input_size if recipe.padding == "same" else input_size - kernel_size + 1
    output_size = math.ceil(position_count / stride)
    weight_count = kernel_size**2 * channel_count * filter_count
    return LayerSpec(
        name="",
        kind="conv",
        shape=(output_size, output_size, filter_count),
        parameter_count=weight_count + _count_bias_parameters(filter_count, recipe),
        multiplication_count=weight_count * output_size**2,
        kernel_size=kernel_size,
        stride=stride,
    )


def _parse_dense_layer(token: str, input_shape: tuple[int, ...], recipe: Recipe) -> LayerSpec:
    if not re.fullmatch(r"[1-9]\d{0,8}", token):
        raise UserError(
            f"{token[:30]!r} in dense is not a valid unit count: "
            "write positive integers, such as '256, 128'."
        )
    unit_count = int(token)
    weight_count = math.prod(input_shape) * unit_count
    parameter_count = weight_count + _count_bias_parameters(unit_count, recipe)
    return LayerSpec("", "dense", (unit_count,), parameter_count, weight_count)


def _count_bias_parameters(unit_count: int, recipe: Recipe) -> int:
    # Batch normalization replaces each bias with gamma, beta, a moving mean and a moving variance.
    return unit_count * (4 if recipe.batch_norm else 1)


def _check_size_limits(layers: list[LayerSpec], batch_size: int) -> None:
    batch_value_count = max(batch_size, MIN_EVALUATION_BATCH_SIZE) * count_activations(layers)
    for count, limit, unit in (
        (count_parameters(layers), MAX_PARAMETERS, "parameters"),
        (count_multiplications(layers), MAX_MULTIPLICATIONS, "multiplications per image"),
        (batch_value_count, MAX_BATCH_VALUES, "values in memory per batch"),
    ):
        if count > limit:
            raise UserError(f"The network needs {count:,} {unit}; the limit is {limit:,}.")
