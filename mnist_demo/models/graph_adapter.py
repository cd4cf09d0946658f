"""Give an imported ONNX or LiteRT graph the interface of an exported Keras network.

Such a graph expects scaled pixels, and may output probabilities or channels-first feature maps.
The adapter stored beside it records the conversions to and from the standard form.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.models.architecture import LOGITS_LAYER

if TYPE_CHECKING:
    from mnist_demo.models.runtime import Runtime

EPSILON = 1e-12  # prevents a division by zero and the logarithm of zero


class PixelScaling(Struct, frozen=True, forbid_unknown_fields=True):
    """A map from pixel values of 0 to 255 to the values that a network was trained on."""

    scale: float = 1.0
    offset: float = 0.0
    l2_axes: tuple[int, ...] = ()  # of a (count, 28, 28) array, to normalize to unit length

    def apply(self, images: ImageArray | FloatArray) -> FloatArray:
        inputs = images.astype(np.float32)
        inputs *= self.scale
        inputs += self.offset
        if self.l2_axes:
            inputs /= np.sqrt(np.square(inputs).sum(self.l2_axes, keepdims=True) + EPSILON)
        return inputs


class GraphAdapter(Struct, frozen=True, forbid_unknown_fields=True):
    """The content of adapter.json. The field names are the stored keys."""

    pixel_scaling: PixelScaling
    fixed_batch_size: int | None  # None if the graph accepts any batch size
    output_shapes: dict[str, tuple[int, ...]]  # for one image, channels last, by layer name
    is_channels_first: bool
    outputs_probabilities: bool
    class_count: int  # any further outputs are dropped


class AdaptedRuntime:
    """A runtime that applies `adapter` to the inputs and outputs of `graph_runtime`."""

    def __init__(self, graph_runtime: Runtime, adapter: GraphAdapter) -> None:
        self.graph_runtime = graph_runtime
        self.adapter = adapter

    def compute_outputs(
        self, images: ImageArray | FloatArray, layer_names: Sequence[str]
    ) -> dict[str, FloatArray]:
        """Return the output of each layer in `layer_names`, for `images` of shape (n, 28, 28)."""
        inputs = self.adapter.pixel_scaling.apply(images)
        outputs = self.graph_runtime.compute_outputs(inputs, layer_names)
        return {name: self._convert_output(name, output) for name, output in outputs.items()}

    def _convert_output(self, layer_name: str, output: FloatArray) -> FloatArray:
        shape = self.adapter.output_shapes[layer_name]
        if self.adapter.is_channels_first and len(shape) == 3:
            output = np.ascontiguousarray(output.transpose(0, 2, 3, 1))
        output = output.reshape(len(output), *shape)
        if layer_name != LOGITS_LAYER:
            return output
        output = output[:, : self.adapter.class_count]
        if self.adapter.outputs_probabilities:  # softmax(log(p)) equals p
            return np.log(np.maximum(output, EPSILON))
        if shape == (1,):  # a binary logit z is equivalent to the two logits (0, z)
            return np.hstack([np.zeros_like(output), output])
        return output
