"""Build small ONNX files as exporters write them, and compute their reference outputs."""

from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from mnist_demo.datasets.registry import load_dataset


def build_onnx_model(input_shape, steps, opset=17):
    """Return a chain of operators. Each step is (op_type, *constant_inputs, attributes)."""
    nodes, initializers, previous_name = [], [], "input"
    for index, (op_type, *constants) in enumerate(steps):
        attributes = constants.pop() if constants and isinstance(constants[-1], dict) else {}
        input_names = [previous_name]
        for constant in constants:
            if isinstance(constant, str):  # the output of an earlier step
                input_names.append(constant)
                continue
            input_names.append(f"constant_{len(initializers)}")
            initializers.append(numpy_helper.from_array(np.asarray(constant), input_names[-1]))
        # The last name collides with that of the output layer in a model directory.
        previous_name = "scores" if index == len(steps) - 1 else f"step_{index}"
        nodes.append(helper.make_node(op_type, input_names, [previous_name], **attributes))
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info(previous_name, TensorProto.FLOAT, None)],
        initializers,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def make_weights(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 0.2, shape).astype(np.float32)


def compute_reference_outputs(model, inputs, output_name="scores"):
    return ReferenceEvaluator(model).run([output_name], {"input": inputs.astype(np.float32)})[0]


@cache
def _fit_ridge_kernel():
    images, labels = load_dataset("mnist").train.take(slice(3000))
    inputs = images.reshape(-1, 784) / 255
    gram_matrix = inputs.T @ inputs + 30 * np.eye(784)
    return (8 * np.linalg.solve(gram_matrix, inputs.T @ np.eye(10)[labels])).astype(np.float32)


def write_onnx_classifier(path):
    """Write a linear classifier that reads over 75% of MNIST, for pixels from 0 to 1."""
    steps = [("Flatten",), ("MatMul", _fit_ridge_kernel())]
    onnx.save(build_onnx_model([1, 1, 28, 28], steps), path, format="protobuf")
    return path
