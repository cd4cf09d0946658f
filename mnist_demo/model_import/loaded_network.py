"""What the import pipeline needs from a network, whichever format it was read from."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mnist_demo.array_types import FloatArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.models.architecture import LayerSpec
from mnist_demo.models.graph_adapter import PixelScaling
from mnist_demo.models.precomputation import Accuracies

type LogitsFunction = Callable[[FloatArray], FloatArray]


class LoadedNetwork(NamedTuple):
    layers: list[LayerSpec]
    output_activations: list[str]  # those that the original applied to its logits, in order
    compute_logits: LogitsFunction  # takes scaled images of shape (count, 28, 28)
    # Writes every file of a model directory except the model card, and evaluates the result.
    # It drops any outputs beyond the dataset's classes.
    save: Callable[[Path, Dataset, PixelScaling], Accuracies]
    is_trainable: bool
    input_range: tuple[float, float] | None = None  # the values that a quantized input can hold
