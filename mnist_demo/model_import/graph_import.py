"""Import an ONNX or LiteRT graph as it is, with an adapter. Neither format needs TensorFlow."""

from copy import replace
from pathlib import Path

from mnist_demo.array_types import FloatArray
from mnist_demo.datasets.dataset import Dataset
from mnist_demo.model_import.graph_layers import find_layers
from mnist_demo.model_import.limits import are_probabilities, check_outputs
from mnist_demo.model_import.loaded_network import LoadedNetwork
from mnist_demo.model_import.operator_graph import OperatorGraph, generate_test_inputs
from mnist_demo.models.architecture import LOGITS_LAYER
from mnist_demo.models.graph_adapter import AdaptedRuntime, GraphAdapter, PixelScaling
from mnist_demo.models.precomputation import Accuracies, write_model_arrays
from mnist_demo.models.runtime import ADAPTER_FILE, create_graph_runtime
from mnist_demo.utils.storage import write_record


def load_graph_network(graph: OperatorGraph) -> LoadedNetwork:
    """Expose the layers of `graph` as named outputs, and determine what its last output means."""
    layers, tensors, output_activations = find_layers(graph)
    content = graph.serialize(tensors)
    graph_runtime = create_graph_runtime(graph.filename, content, graph.fixed_batch_size)
    outputs = graph_runtime.compute_outputs(generate_test_inputs(8), [LOGITS_LAYER])[LOGITS_LAYER]
    check_outputs(outputs)
    adapter = GraphAdapter(
        pixel_scaling=PixelScaling(),
        fixed_batch_size=graph.fixed_batch_size,
        output_shapes={layer.name: layer.shape for layer in layers},
        is_channels_first=graph.is_channels_first,
        class_count=layers[-1].shape[0],
        # A softmax may be written out as Exp and Div, or several may be averaged.
        outputs_probabilities=are_probabilities(outputs.reshape(len(outputs), -1)),
    )
    if adapter.outputs_probabilities:
        output_activations.insert(0, "softmax")
    if layers[-1].shape == (1,):  # the adapter converts a binary logit to two
        layers[-1] = replace(layers[-1], shape=(2,))

    def compute_logits(inputs: FloatArray) -> FloatArray:
        runtime = AdaptedRuntime(graph_runtime, adapter)
        return runtime.compute_outputs(inputs, [LOGITS_LAYER])[LOGITS_LAYER]

    def save_network(directory: Path, dataset: Dataset, pixel_scaling: PixelScaling) -> Accuracies:
        class_count = len(dataset.classes)
        final_adapter = replace(adapter, pixel_scaling=pixel_scaling, class_count=class_count)
        runtime = AdaptedRuntime(graph_runtime, final_adapter)
        (directory / graph.filename).write_bytes(content)
        write_record(directory / ADAPTER_FILE, final_adapter)
        return write_model_arrays(runtime, layers, [dataset], dataset.classes, directory)

    return LoadedNetwork(
        layers,
        output_activations,
        compute_logits,
        save_network,
        is_trainable=False,
        input_range=graph.input_range,
    )
