"""The operations of a neural network in NumPy, each with its forward and its backward pass.

`forward` maps a batch of inputs to outputs. `backward` applies the chain rule: from the gradient
of the loss with respect to the outputs, it returns the gradient with respect to the inputs.
Feature maps have the shape (batch, height, width, channels).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mnist_demo.array_types import FloatArray


@dataclass(frozen=True)
class Dense:
    kernel: FloatArray  # (input_count, unit_count)
    bias: FloatArray  # (unit_count,)

    def forward(self, inputs: FloatArray) -> FloatArray:
        return inputs @ self.kernel + self.bias

    def backward(self, inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
        return output_gradient @ self.kernel.T


@dataclass(frozen=True)
class Window:
    """The square that a convolution or a pooling slides over its input."""

    size: int
    stride: int
    padding: tuple[int, int] = (0, 0)  # rows and columns added before and after the input

    @classmethod
    def with_same_padding(cls, size: int, stride: int, input_size: int) -> Window:
        """Return a window that is padded as by Keras's `padding="same"`."""
        total = max((math.ceil(input_size / stride) - 1) * stride + size - input_size, 0)
        return cls(size, stride, (total // 2, total - total // 2))

    def extract_patches(self, inputs: FloatArray, fill_value: float = 0.0) -> FloatArray:
        """Return every position's patch, as (batch, rows, columns, size, size, channels)."""
        pad_widths = (0, 0), self.padding, self.padding, (0, 0)
        padded = np.pad(inputs, pad_widths, constant_values=fill_value)
        patches = sliding_window_view(padded, (self.size, self.size), axis=(1, 2))
        return np.moveaxis(patches[:, :: self.stride, :: self.stride], 3, -1)

    def sum_patches(self, patches: FloatArray, input_shape: tuple[int, ...]) -> FloatArray:
        """Add each patch back at its position: the backward pass of `extract_patches`."""
        batch_size, height, width, channel_count = input_shape
        start, margin = self.padding[0], sum(self.padding)
        total = np.zeros((batch_size, height + margin, width + margin, channel_count), np.float32)
        _, row_count, column_count, *_ = patches.shape
        for y, x in np.ndindex(self.size, self.size):
            covered = total[:, y :: self.stride, x :: self.stride]
            covered[:, :row_count, :column_count] += patches[:, :, :, y, x]
        return total[:, start : start + height, start : start + width]


@dataclass(frozen=True)
class Convolution:
    kernel: FloatArray  # (size, size, channel_count, filter_count)
    bias: FloatArray  # (filter_count,)
    window: Window

    def forward(self, inputs: FloatArray) -> FloatArray:
        return np.tensordot(self.window.extract_patches(inputs), self.kernel, 3) + self.bias

    def backward(self, inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
        patch_gradients = np.tensordot(output_gradient, self.kernel, (-1, -1))
        return self.window.sum_patches(patch_gradients, inputs.shape)


@dataclass(frozen=True)
class Pooling:
    reduction: Literal["max", "mean"]
    window: Window

    def forward(self, inputs: FloatArray) -> FloatArray:
        if self.reduction == "max":
            return self.window.extract_patches(inputs, -np.inf).max(axis=(3, 4))
        return (self.window.extract_patches(inputs) * self._get_mean_weights(inputs)).sum((3, 4))

    def backward(self, inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
        get_weights = self._get_max_mask if self.reduction == "max" else self._get_mean_weights
        weights = get_weights(inputs)
        return self.window.sum_patches(weights * output_gradient[:, :, :, None, None], inputs.shape)

    def _get_max_mask(self, inputs: FloatArray) -> FloatArray:
        """Return 1 at the first maximum of each patch, which alone determines the output."""
        patches = self.window.extract_patches(inputs, -np.inf)
        flat_patches = patches.reshape(*patches.shape[:3], -1, patches.shape[-1])
        mask = flat_patches.argmax(axis=3, keepdims=True) == np.arange(self.window.size**2)[:, None]
        return mask.reshape(patches.shape).astype(np.float32)

    def _get_mean_weights(self, inputs: FloatArray) -> FloatArray:
        """Return each element's weight in the mean of its patch. Padding has no weight."""
        is_inside = self.window.extract_patches(np.ones_like(inputs[..., :1]))
        return is_inside / is_inside.sum(axis=(3, 4), keepdims=True)


def _sigmoid(x: FloatArray) -> FloatArray:
    return np.exp(-np.logaddexp(0, -x))  # 1 / (1 + exp(-x)), without overflow


type _Elementwise = Callable[[FloatArray], np.ndarray]

# Each function and its derivative.
_ACTIVATIONS: dict[str, tuple[_Elementwise, _Elementwise]] = {
    "ReLU": (lambda x: np.maximum(x, 0), lambda x: x > 0),
    "ReLU6": (lambda x: np.clip(x, 0, 6), lambda x: (x > 0) & (x < 6)),
    "ELU": (lambda x: np.maximum(x, np.expm1(x.clip(max=0))), lambda x: np.exp(x.clip(max=0))),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "sigmoid": (_sigmoid, lambda x: _sigmoid(x) * _sigmoid(-x)),
}


@dataclass(frozen=True)
class Activation:
    name: str  # a key of _ACTIVATIONS
    negative_slope: float = 0.0  # nonzero for a leaky ReLU

    def forward(self, inputs: FloatArray) -> FloatArray:
        function, _ = _ACTIVATIONS[self.name]
        return function(inputs) + np.float32(self.negative_slope) * inputs.clip(max=0)

    def backward(self, inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
        _, derivative = _ACTIVATIONS[self.name]
        slope = derivative(inputs) + np.float32(self.negative_slope) * (inputs <= 0)
        return output_gradient * slope


@dataclass(frozen=True)
class Rescaling:
    """A scale and an offset for each channel: pixel scaling, or batch normalization."""

    scale: FloatArray | float = 1.0
    offset: FloatArray | float = 0.0

    def forward(self, inputs: FloatArray) -> FloatArray:
        return (inputs * self.scale + self.offset).astype(np.float32, copy=False)

    def backward(self, inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
        return (output_gradient * self.scale).astype(np.float32, copy=False)


@dataclass(frozen=True)
class UnitNormalization:
    """Scales each vector along `axes` to length 1, as some tutorials do to the pixels."""

    axes: tuple[int, ...]

    def forward(self, inputs: FloatArray) -> FloatArray:
        return inputs / self._compute_norms(inputs)

    def backward(self, inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
        outputs = self.forward(inputs)
        parallel_part = outputs * (outputs * output_gradient).sum(self.axes, keepdims=True)
        return (output_gradient - parallel_part) / self._compute_norms(inputs)

    def _compute_norms(self, inputs: FloatArray) -> FloatArray:
        return np.sqrt(np.square(inputs).sum(self.axes, keepdims=True).clip(min=1e-12))


@dataclass(frozen=True)
class Reshape:
    shape: tuple[int, ...]  # without the batch axis

    def forward(self, inputs: FloatArray) -> FloatArray:
        return inputs.reshape(len(inputs), *self.shape)

    def backward(self, inputs: FloatArray, output_gradient: FloatArray) -> FloatArray:
        return output_gradient.reshape(inputs.shape)


type Operation = (
    Dense | Convolution | Pooling | Activation | Rescaling | UnitNormalization | Reshape
)
