"""Load a Keras or PyTorch model that is an object in the caller's own process.

Its code is the caller's own, so unlike a file it may have custom layers.
"""

import io
import warnings
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mnist_demo.errors import UserError
from mnist_demo.model_import.graph_import import load_graph_network
from mnist_demo.model_import.loaded_network import LoadedNetwork
from mnist_demo.model_import.pipeline import load_network_file
from mnist_demo.models.upload import check_model_size
from mnist_demo.utils.processes import suppress_native_stderr

_PYTORCH_INPUT_SHAPES = ((1, 28, 28), (784,), (28, 28), (28, 28, 1))


def load_network_object(model: Any) -> LoadedNetwork:
    """Convert `model`, which is left unchanged, or raise UserError."""
    class_names = {
        (base.__module__.partition(".")[0], base.__name__) for base in type(model).__mro__
    }
    if class_names & {("keras", "Model"), ("tf_keras", "Model")}:
        return _load_keras_model(model)
    if ("torch", "Module") in class_names:
        return _load_pytorch_module(model)
    hint = ": pass the network, not its state_dict" if isinstance(model, dict) else ""
    raise UserError(
        "source must be a path, a keras.Model or a torch.nn.Module; "
        f"got {type(model).__name__}{hint}."
    )


def _load_keras_model(model: Any) -> LoadedNetwork:
    import keras

    if keras.backend.backend() != "tensorflow":
        raise UserError(
            f"The Keras backend must be 'tensorflow'; got {keras.backend.backend()!r}: save the "
            'model with model.save("name.keras"), and run `mnist-demo import-model` on that file.'
        )
    if not model.weights:
        raise UserError("The model has no weights yet: train it first.")
    # A network of standard layers is rebuilt from its file, so that it can be trained further.
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.keras")
        try:
            model.save(path)
            return load_network_file(path)
        except UserError, NotImplementedError, TypeError, ValueError:
            pass  # any limit that it exceeds applies to the LiteRT graph too
    from mnist_demo.model_import.litert_graph import read_litert_graph
    from mnist_demo.model_import.tensorflow_conversion import convert_keras_model

    with suppress_native_stderr():
        content = convert_keras_model(model)
    return load_graph_network(read_litert_graph(content))


def _load_pytorch_module(module: Any) -> LoadedNetwork:
    import torch  # already loaded by the caller; it is not a dependency of this package

    from mnist_demo.model_import.onnx_graph import read_onnx_graph

    while (wrapped := _unwrap_module(module)) is not None:
        module = wrapped
    module = deepcopy(module).cpu().float().eval()
    example_input = _find_example_input(module)
    buffer = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):  # the tracer is verbose
            # Unlike the default exporter, this one does not require the onnxscript package.
            torch.onnx.export(module, (example_input,), buffer, dynamo=False)
    except RuntimeError as error:
        raise UserError(f"PyTorch cannot export the model to ONNX: {str(error)[:300]}") from error
    check_model_size(buffer.tell(), "The exported model")
    return load_graph_network(read_onnx_graph(buffer.getvalue()))


def _unwrap_module(module: Any) -> Any:
    """Return the network inside a wrapper from `torch.compile` or `DataParallel`, or None."""
    attribute_names = {"OptimizedModule": "_orig_mod", "DataParallel": "module"}
    attribute_name = attribute_names.get(type(module).__name__)
    return getattr(module, attribute_name) if attribute_name else None


def _find_example_input(module: Any) -> Any:
    """Return a batch that `module` maps to one row per image. A module declares no input shape."""
    import torch

    batch_size, error_messages = 2, []
    for shape in _PYTORCH_INPUT_SHAPES:
        inputs = torch.zeros(batch_size, *shape)
        try:
            with torch.no_grad():
                outputs = module(inputs)
        except (RuntimeError, ValueError, IndexError, TypeError, AssertionError) as error:
            error_messages.append(str(error))
            continue
        if isinstance(outputs, tuple) and outputs:  # such as the logits and the features
            outputs = outputs[0]
        if not isinstance(outputs, torch.Tensor):
            raise UserError(f"The model must return a tensor; got {type(outputs).__name__}.")
        if outputs.shape[:1] == (batch_size,) and outputs.squeeze().ndim <= 2:
            return inputs
        error_messages.append(f"its output has shape {tuple(outputs.shape)}")
    raise UserError(
        "The model must take images of shape 784, 28x28, 28x28x1 or 1x28x28; "
        f"for 1x28x28, {error_messages[0][:200].rstrip('.')}."
    )
