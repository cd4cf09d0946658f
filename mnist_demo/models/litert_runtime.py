"""Run a network with LiteRT, which imports about 50 times faster than TensorFlow.

LiteRT's native code writes one INFO line to stderr when a process creates its first interpreter,
and its Python API has no log level. Hiding the line requires redirecting stderr for all threads,
so only the CLI does that.
"""

import os
import threading
from collections.abc import Sequence

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mnist_demo.array_types import IMAGE_SIZE, FloatArray, ImageArray

BATCH_SIZE = 32  # small enough that every layer's output stays in the CPU cache
MAX_SINGLE_THREAD_IMAGES = 1000
MAX_THREAD_COUNT = 4


class LiteRTRuntime:
    """Thread-safe inference on the contents of a .tflite file.

    Args:
        model_content: A graph with one input, and one signature that names its outputs.
        fixed_batch_size: The only batch size that the graph accepts, or None.
    """

    def __init__(self, model_content: bytes, fixed_batch_size: int | None = None) -> None:
        self._model_content = model_content
        self._fixed_batch_size = fixed_batch_size
        self._shared_interpreter = self._create_interpreter(batch_size=1, thread_count=1)
        self._lock = threading.Lock()  # each user has a thread; interpreters are not thread-safe

    def compute_outputs(
        self, images: ImageArray | FloatArray, layer_names: Sequence[str]
    ) -> dict[str, FloatArray]:
        """Return the output of each layer in `layer_names`, for `images` of shape (n, 28, 28)."""
        if len(images) <= BATCH_SIZE:
            with self._lock:
                return self._shared_interpreter.compute_outputs(images, layer_names)
        # A large request gets its own interpreter, so that it never blocks a live prediction.
        interpreter = self._create_interpreter(BATCH_SIZE, choose_thread_count(len(images)))
        return interpreter.compute_outputs(images, layer_names)

    def _create_interpreter(self, batch_size: int, thread_count: int) -> _BatchInterpreter:
        interpreter = Interpreter(model_content=self._model_content, num_threads=thread_count)
        if not self._fixed_batch_size:
            details = interpreter.get_input_details()[0]
            interpreter.resize_tensor_input(details["index"], [batch_size, *details["shape"][1:]])
        return _BatchInterpreter(interpreter, self._fixed_batch_size or batch_size)


def choose_thread_count(image_count: int) -> int:
    if image_count <= MAX_SINGLE_THREAD_IMAGES:
        return 1
    return min(os.cpu_count() or 1, MAX_THREAD_COUNT)


def split_batch_axis(output: np.ndarray, batch_size: int) -> np.ndarray:
    """Return `output` with one row per image. A graph for a single image may omit that axis."""
    return output if output.shape[:1] == (batch_size,) else output.reshape(batch_size, -1)


class _BatchInterpreter:
    """A LiteRT interpreter whose tensors are allocated once, for a fixed batch size.

    A quantized tensor holds integers, each of which represents scale * (integer - zero_point).
    """

    def __init__(self, interpreter: Interpreter, batch_size: int) -> None:
        self._interpreter = interpreter
        self._outputs = interpreter.get_signature_runner().get_output_details()
        self._input = interpreter.get_input_details()[0]
        self._input_buffer = np.zeros((batch_size, IMAGE_SIZE, IMAGE_SIZE), np.float32)
        interpreter.allocate_tensors()

    def compute_outputs(
        self, images: ImageArray | FloatArray, layer_names: Sequence[str]
    ) -> dict[str, FloatArray]:
        batch_size = len(self._input_buffer)
        batch_outputs: dict[str, list[FloatArray]] = {name: [] for name in layer_names}
        # An empty input still runs one batch, so that the empty outputs have the correct shapes.
        for start in range(0, max(len(images), 1), batch_size):
            batch = images[start : start + batch_size]
            self._input_buffer[: len(batch)] = batch
            self._write_input()
            self._interpreter.reset_all_variables()  # a fused LSTM keeps its state between calls
            self._interpreter.invoke()
            for name, outputs in batch_outputs.items():
                outputs.append(split_batch_axis(self._read_output(name), batch_size)[: len(batch)])
        return {
            name: np.concatenate(outputs, dtype=np.float32)
            for name, outputs in batch_outputs.items()
        }

    def _write_input(self) -> None:
        values, dtype = self._input_buffer.reshape(self._input["shape"]), self._input["dtype"]
        scale, zero_point = self._input["quantization"]
        if scale:
            limits = np.iinfo(dtype)
            values = np.rint(values / scale + zero_point).clip(limits.min, limits.max)
        self._interpreter.set_tensor(self._input["index"], values.astype(dtype, copy=False))

    def _read_output(self, name: str) -> np.ndarray:
        values = self._interpreter.get_tensor(self._outputs[name]["index"])
        scale, zero_point = self._outputs[name]["quantization"]
        return scale * (values.astype(np.float32) - zero_point) if scale else values
