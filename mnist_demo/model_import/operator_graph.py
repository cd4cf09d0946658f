"""A description of an ONNX or LiteRT graph that is independent of its file format."""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from mnist_demo.array_types import IMAGE_SIZE, FloatArray
from mnist_demo.errors import UserError
from mnist_demo.model_import.limits import (
    Shape,
    check_network_size,
    is_image_shape,
    resolve_image_shape,
)
from mnist_demo.models.litert_runtime import BATCH_SIZE
from mnist_demo.models.runtime import Runtime

type TensorId = str | int
type OperatorKind = Literal[
    "conv", "pool", "dense", "recurrent",
    "softmax", "log_softmax", "sigmoid",  # output activations, if they come last
    "elementwise",  # a bias, a normalization or an activation function
    "reshape",  # changes the shape or the data type, but not the values
    "other",
]  # fmt: skip

WEIGHTED_KINDS = ("conv", "dense", "recurrent")


class Operator(NamedTuple):
    """One node of a graph whose output depends on the pixels."""

    kind: OperatorKind
    inputs: list[TensorId]  # those that depend on the pixels
    output: TensorId
    output_shape: tuple[int, ...]  # for one image, channels last
    constant_sizes: dict[TensorId, int]  # the element count of each other input
    input_row_count: int  # for one image: the size of the first input without its last axis
    kernel_size: int = 0
    stride: int = 1

    @property
    def multiplication_count(self) -> int:
        """One multiplication per weight and position."""
        if self.kind == "recurrent":
            return sum(self.constant_sizes.values()) * self.input_row_count
        if self.kind in WEIGHTED_KINDS:
            return max(self.constant_sizes.values(), default=0) * math.prod(self.output_shape[:-1])
        return 0


class OperatorGraph(NamedTuple):
    filename: str  # in a model directory; it determines the runtime
    operators: list[Operator]  # each after those that it depends on
    output: TensorId
    fixed_batch_size: int | None
    is_channels_first: bool
    # Returns the content of a file whose outputs are the given tensors, under the given names.
    serialize: Callable[[Mapping[str, TensorId]], bytes]
    input_range: tuple[float, float] | None = None  # the values that a quantized input can hold


def check_operator_limits(operators: list[Operator]) -> None:
    """Raise UserError if the graph exceeds a limit, counted as for the equivalent Keras layers."""
    # Keras fuses a bias and an activation into their layer, so these need no memory of their own.
    sizes = [math.prod(operator.output_shape) for operator in operators]
    unfused_sizes = [
        size
        for size, operator in zip(sizes, operators, strict=True)
        if operator.kind not in ("elementwise", "reshape")
    ]
    time_step_counts = [
        operator.input_row_count for operator in operators if operator.kind == "recurrent"
    ]
    constant_sizes = ChainMap(*(operator.constant_sizes for operator in operators))
    check_network_size(
        parameter_count=sum(constant_sizes.values()),
        layer_count=sum(operator.kind in (*WEIGHTED_KINDS, "pool") for operator in operators),
        multiplication_count=sum(operator.multiplication_count for operator in operators),
        activation_count=max([sum(unfused_sizes), *sizes]),
        time_step_count=max(time_step_counts, default=0),
    )


def make_dynamic_size_error(type_name: str) -> UserError:
    """Return the error for an operator whose output size no single run can establish."""
    return UserError(
        f"The model uses {type_name!r} with an output size that depends on the pixel values, "
        "which is not supported."
    )


def resolve_input_shape(declared_shape: Shape) -> tuple[int, ...]:
    """Fill in the unknown sizes of a graph's input shape, whose batch axis is optional."""
    if len(declared_shape) < 2 or (all(declared_shape) and is_image_shape(declared_shape)):
        return resolve_image_shape(declared_shape)
    return (declared_shape[0] or 1, *resolve_image_shape(declared_shape[1:]))


def get_batch_size(input_shape: tuple[int, ...]) -> int:
    return math.prod(input_shape) // IMAGE_SIZE**2


def remove_batch_axis(shape: tuple[int, ...], batch_size: int) -> tuple[int, ...]:
    """Return the shape for one image. Flatten it if the first axis is not the batch."""
    return shape[1:] if shape[:1] == (batch_size,) else (math.prod(shape) // batch_size,)


def count_rows(shape: tuple[int, ...], batch_size: int) -> int:
    return math.prod(shape[:-1]) // batch_size


def generate_test_inputs(image_count: int) -> FloatArray:
    """Return random images, which are sufficient to determine the outputs' shape and range."""
    return np.random.default_rng(0).random((image_count, IMAGE_SIZE, IMAGE_SIZE), np.float32)


def supports_any_batch_size(
    fixed_runtime: Runtime, create_dynamic_runtime: Callable[[], Runtime], output_name: str
) -> bool:
    """Return whether a graph gives the same outputs when its batch size is changed.

    Exporters record the batch size of their example input, although few networks depend on it.
    Without it, one drawing need not be padded, and a dataset runs in efficient batches.
    """
    inputs = generate_test_inputs(BATCH_SIZE + 1)  # a full batch, and a batch of one
    expected = fixed_runtime.compute_outputs(inputs, [output_name])[output_name]
    try:
        actual = create_dynamic_runtime().compute_outputs(inputs, [output_name])[output_name]
    except RuntimeError, ValueError:
        return False
    return actual.shape == expected.shape and np.allclose(actual, expected, rtol=1e-3, atol=1e-4)
