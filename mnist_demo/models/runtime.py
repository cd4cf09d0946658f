"""The interface between a model and the library that executes its network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from mnist_demo.array_types import FloatArray, ImageArray
from mnist_demo.models.graph_adapter import AdaptedRuntime, GraphAdapter
from mnist_demo.models.litert_runtime import LiteRTRuntime
from mnist_demo.utils.storage import read_record

# A model directory has exactly one of these. The first is exported from the model's Keras file.
LITERT_FILE = "model.tflite"
IMPORTED_LITERT_FILE = "imported.tflite"
IMPORTED_ONNX_FILE = "imported.onnx"
ADAPTER_FILE = "adapter.json"  # accompanies either imported file


class Runtime(Protocol):
    """Thread-safe inference on a network whose outputs are named after its layers."""

    def compute_outputs(
        self, images: ImageArray | FloatArray, layer_names: Sequence[str]
    ) -> dict[str, FloatArray]:
        """Return the output of each layer in `layer_names`, for `images` of shape (n, 28, 28)."""


def get_network_path(directory: Path) -> Path:
    """Return the file that is executed for the model in `directory`."""
    paths = (directory / name for name in (IMPORTED_ONNX_FILE, IMPORTED_LITERT_FILE))
    return next((path for path in paths if path.exists()), directory / LITERT_FILE)


def load_runtime(directory: Path) -> Runtime:
    """Load the network in `directory`, which takes pixels from 0 to 255.

    Raises:
        OSError, ValueError, RuntimeError: If the network file is missing or corrupt.
        UserError: If the adapter is missing or corrupt.
    """
    path = get_network_path(directory)
    if path.name == LITERT_FILE:
        return LiteRTRuntime(path.read_bytes())
    adapter = read_record(directory / ADAPTER_FILE, GraphAdapter, f"The model {directory.name!r}")
    graph_runtime = create_graph_runtime(path.name, path.read_bytes(), adapter.fixed_batch_size)
    return AdaptedRuntime(graph_runtime, adapter)


def create_graph_runtime(filename: str, content: bytes, fixed_batch_size: int | None) -> Runtime:
    """Return a runtime for the `content` of an imported file, without its adapter."""
    if filename == IMPORTED_LITERT_FILE:
        return LiteRTRuntime(content, fixed_batch_size)
    from mnist_demo.models.onnx_runtime import OnnxRuntime  # most sessions never need it

    return OnnxRuntime(content, fixed_batch_size)
