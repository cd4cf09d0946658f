"""The limits on an imported network of any format: 28x28 input, and a size fit for live use."""

from collections.abc import Sequence

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, FloatArray
from mnist_demo.errors import UserError
from mnist_demo.models.architecture import MAX_MULTIPLICATIONS, MAX_PARAMETERS

MAX_LAYER_COUNT = 500
MAX_OPERATOR_COUNT = 5000  # in a graph, where a layer takes several operators
MAX_ACTIVATION_COUNT = 3_000_000  # the outputs of all layers for one image
MAX_TIME_STEPS = 100  # of a recurrent layer

type Shape = Sequence[int | None]


def check_network_size(
    *,
    parameter_count: int = 0,
    multiplication_count: int = 0,
    activation_count: int = 0,
    time_step_count: int = 0,
    layer_count: int = 0,
    operator_count: int = 0,
) -> None:
    """Raise UserError if any of the counts, which are for one image, exceeds its limit."""
    for count, limit, unit in (
        (layer_count, MAX_LAYER_COUNT, "layers"),
        (operator_count, MAX_OPERATOR_COUNT, "operators"),
        (parameter_count, MAX_PARAMETERS, "parameters"),
        (multiplication_count, MAX_MULTIPLICATIONS, "multiplications per image"),
        (activation_count, MAX_ACTIVATION_COUNT, "values in memory per image"),
        (time_step_count, MAX_TIME_STEPS, "time steps"),
    ):
        if count > limit:
            raise UserError(f"The model needs {count:,} {unit}; the limit is {limit:,}.")


def resolve_image_shape(declared_shape: Shape) -> tuple[int, ...]:
    """Fill in the unknown sizes of an input shape that has no batch axis, and validate it."""
    default_size = IMAGE_SIZE**2 if len(declared_shape) == 1 else IMAGE_SIZE
    shape = tuple(size or default_size for size in declared_shape)
    if not is_image_shape(shape):
        shape_text = "x".join(str(size or "any") for size in declared_shape) or "a scalar"
        raise UserError(
            f"The input shape must be 784, 28x28, 28x28x1 or 1x28x28; got {shape_text}."
        )
    return shape


def is_image_shape(shape: Shape) -> bool:
    return [size for size in shape if size != 1] in ([IMAGE_SIZE, IMAGE_SIZE], [IMAGE_SIZE**2])


def check_endpoint_count(count: int, description: str) -> None:
    if count != 1:
        raise UserError(f"The model must have one input and one output; got {count} {description}.")


def make_custom_operator_error(operator_name: str, format_name: str) -> UserError:
    return UserError(
        f"The model uses {operator_name!r}, which is not a standard {format_name} operator: "
        "loading a custom operator would require running its code."
    )


def check_outputs(outputs: FloatArray) -> None:
    """Raise UserError unless `outputs` has one finite vector per image."""
    if not np.isfinite(outputs).all():
        raise UserError("The model outputs NaN, which indicates that its training diverged.")
    if outputs[0].squeeze().ndim > 1:
        shape_text = "x".join(map(str, outputs.shape[1:]))
        raise UserError(f"The model must output one value per class; got shape {shape_text}.")


def are_probabilities(outputs: FloatArray) -> bool:
    """Return whether each row of `outputs` is a distribution, allowing for float16 rounding."""
    return bool(outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=2e-3))
