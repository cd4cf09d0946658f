"""Run an imported ONNX graph. This module is imported only when such a model is loaded."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

# ONNX Runtime uploads usage events, unless this variable is set when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray
from mnist_demo.models.litert_runtime import BATCH_SIZE, choose_thread_count, split_batch_axis

MAX_UNTRUSTED_MEGABYTES = 1000  # the memory for running a graph whose size is not known yet

_FATAL_SEVERITY = 4  # errors are raised as exceptions, so the log would only repeat them
_INPUT_DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


class OnnxRuntime:
    """Thread-safe inference on the contents of an .onnx file.

    Args:
        model_content: A graph with one input, whose only unknown dimension may be the first.
        fixed_batch_size: The only batch size that the graph accepts, or None.
        is_trusted: False to limit the graph's memory, so that its size is safe to measure.

    Raises:
        RuntimeError: If the graph cannot be loaded or run.
    """

    def __init__(
        self, model_content: bytes, fixed_batch_size: int | None = None, is_trusted: bool = True
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a large request runs its batches in parallel instead
        options.log_severity_level = _FATAL_SEVERITY
        options.add_session_config_entry("session.load_model_format", "ONNX")
        if not is_trusted:
            _register_limited_allocator()
            options.add_session_config_entry("session.use_env_allocators", "1")
            # Constant folding would allocate outside the limit.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        with _raise_runtime_errors():
            self._session = onnxruntime.InferenceSession(
                model_content, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        (graph_input,) = self._session.get_inputs()
        self._input_name = graph_input.name
        self._input_shape = [size if isinstance(size, int) else -1 for size in graph_input.shape]
        self._input_dtype = _INPUT_DTYPES.get(graph_input.type, graph_input.type[7:-1])
        self._fixed_batch_size = fixed_batch_size

    def compute_outputs(
        self, images: ImageArray | FloatArray, layer_names: Sequence[str]
    ) -> dict[str, FloatArray]:
        """Return the output of each layer in `layer_names`, for `images` of shape (n, 28, 28)."""
        batch_size = self._fixed_batch_size or BATCH_SIZE

        def compute_batch_outputs(start: int) -> list[FloatArray]:
            batch = images[start : start + batch_size]
            # An empty input still runs, so that the empty outputs have the correct shapes.
            padded_size = self._fixed_batch_size or max(len(batch), 1)
            inputs = np.zeros((padded_size, IMAGE_SIZE, IMAGE_SIZE), np.float32)
            inputs[: len(batch)] = batch
            outputs = self.run_batch(inputs, layer_names)
            return [split_batch_axis(output, padded_size)[: len(batch)] for output in outputs]

        starts = range(0, max(len(images), 1), batch_size)
        if (thread_count := choose_thread_count(len(images))) == 1:
            batches = list(map(compute_batch_outputs, starts))
        else:
            with ThreadPoolExecutor(thread_count) as executor:
                batches = list(executor.map(compute_batch_outputs, starts))
        return {
            name: np.concatenate([batch[index] for batch in batches], dtype=np.float32)
            for index, name in enumerate(layer_names)
        }

    def run_batch(self, inputs: FloatArray, output_names: Sequence[str]) -> list[np.ndarray]:
        """Run the graph once, and return its outputs as they are."""
        feed = {self._input_name: inputs.reshape(self._input_shape).astype(self._input_dtype)}
        with _raise_runtime_errors():
            return self._session.run(list(output_names), feed)


@cache
def _register_limited_allocator() -> None:
    memory_info = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    arena_config = onnxruntime.OrtArenaCfg({"max_mem": MAX_UNTRUSTED_MEGABYTES * 10**6})
    onnxruntime.create_and_register_allocator(memory_info, arena_config)


@contextmanager
def _raise_runtime_errors() -> Iterator[None]:
    """ONNX Runtime's exception classes have no common base class other than `Exception`."""
    try:
        yield
    except Exception as error:
        raise RuntimeError(str(error)) from error
