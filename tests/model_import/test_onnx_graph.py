"""Tests of ONNX import, against the reference evaluator of the onnx package."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from mnist_demo import UserError, import_model
from mnist_demo.models.metrics import softmax
from mnist_demo.models.model import Model
from mnist_demo.runs.config import create_run_config, plan_run
from tests.helpers.onnx_models import build_onnx_model, compute_reference_outputs, make_weights

LINEAR = [("Flatten",), ("MatMul", make_weights(784, 10))]
MLP = [
    ("MatMul", make_weights(784, 6)),
    ("Add", make_weights(6)),
    ("Relu",),
    ("Gemm", make_weights(10, 6), make_weights(10), {"transB": 1}),
]
FEATURE_EXTRACTOR = [
    ("Conv", make_weights(3, 1, 4, 4), make_weights(3), {"strides": [4, 4]}),
    ("Relu",),
    ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
]
HEAD = ("Gemm", make_weights(27, 10), make_weights(10))
CONVNET = [*FEATURE_EXTRACTOR, ("Flatten",), HEAD]
RESIDUAL = [
    *FEATURE_EXTRACTOR,
    ("Conv", make_weights(3, 3, 1, 1)),
    ("Add", "step_2"),
    ("ReduceMean", {"axes": [2, 3], "keepdims": 0}),
    ("Gemm", make_weights(3, 10)),
]
FIXED_BATCH_CONVNET = [*FEATURE_EXTRACTOR, ("Reshape", [7, 27]), HEAD]
TRANSPOSE = ("Transpose", {"perm": [0, 3, 1, 2]})
LSTM = ("LSTM", make_weights(1, 4, 1), make_weights(1, 4, 1), {"hidden_size": 1})
CONVNET_LAYERS = "conv_1 pool_1 scores"


@pytest.fixture
def import_onnx(tmp_path, small_dataset):
    def import_onnx(onnx_model, dataset="small", pixels="0-1"):
        onnx.save(onnx_model, tmp_path / "model.onnx")
        return import_model(tmp_path / "model.onnx", dataset=dataset, pixels=pixels)

    return import_onnx


@pytest.mark.parametrize(
    ("input_shape", "steps", "to_probabilities", "expected_layers", "expected_batch_size"),
    [
        (["n", 1, 28, 28], [*CONVNET, ("LogSoftmax",)], np.exp, CONVNET_LAYERS, None),
        (["n", 1, "h", "w"], [*CONVNET, ("Softmax",)], np.asarray, CONVNET_LAYERS, None),
        ([1, 28, 28, 1], [TRANSPOSE, *CONVNET], softmax, CONVNET_LAYERS, None),
        ([7, 1, 28, 28], FIXED_BATCH_CONVNET, softmax, CONVNET_LAYERS, None),
        ([7, 784], [("Expand", [7, 784]), *MLP], softmax, "dense_1 scores", 7),
        ([784], [*MLP[:3], ("MatMul", make_weights(6, 10))], softmax, "dense_1 scores", 1),
        (["n", 28, 28], [*LINEAR, ("LogSoftmax",), ("Exp",)], np.asarray, "dense_1 scores", None),
        (["n", 1, 28, 28], RESIDUAL, softmax, "conv_1 pool_1 conv_2 features_1 scores", None),
    ],
)  # fmt: skip
def test_import_model_preserves_probabilities(
    import_onnx,
    small_dataset,
    input_shape,
    steps,
    to_probabilities,
    expected_layers,
    expected_batch_size,
):
    onnx_model, images = build_onnx_model(input_shape, steps), small_dataset.test.images[:7]
    model = import_onnx(onnx_model)
    shape = [{"n": 1, "h": 28, "w": 28}.get(size, size) for size in input_shape]
    outputs = [
        compute_reference_outputs(onnx_model, batch) for batch in images.reshape(-1, *shape) / 255
    ]
    expected = to_probabilities(np.reshape(outputs, (7, 10)))
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-5)
    np.testing.assert_allclose(model.probabilities(images[:1]), expected[:1], atol=1e-5)
    assert model.probabilities(images[:0]).shape == (0, 10)
    assert model.runtime.adapter.fixed_batch_size == expected_batch_size
    shapes = {name: output.shape[1:] for name, output in model.compute_activations(images).items()}
    assert shapes == {layer.name: layer.shape for layer in model.model_card.layers}
    assert list(shapes) == expected_layers.split()
    weights = [
        tensor for tensor in onnx_model.graph.initializer if tensor.data_type == TensorProto.FLOAT
    ]
    assert model.model_card.parameter_count == sum(np.prod(tensor.dims) for tensor in weights)


def test_feature_maps_are_channels_last_and_follow_the_activation(import_onnx, small_dataset):
    onnx_model, images = build_onnx_model(["n", 1, 28, 28], CONVNET), small_dataset.test.images[:2]
    model = import_onnx(onnx_model)
    expected = compute_reference_outputs(onnx_model, images[:, None] / 255, "step_1")
    actual = model.compute_activations(images)["conv_1"]
    np.testing.assert_allclose(actual, expected.transpose(0, 2, 3, 1), atol=1e-5)
    first_layer = model.model_card.layers[0]
    assert (first_layer.kernel_size, first_layer.stride) == (4, 4)
    assert first_layer.multiplication_count == 7 * 7 * 3 * 4 * 4

    with pytest.raises(UserError, match="cannot be trained further"):
        plan_run(create_run_config("mlp", parent_name=model.name))
    (model.directory / "imported.onnx").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"corrupt: imported\.onnx"):
        Model(model.directory, model.model_card)


def test_import_model_converts_a_single_sigmoid_to_two_classes(import_onnx, parity_dataset):
    onnx_model = build_onnx_model(["n", 784], [("MatMul", make_weights(784, 1)), ("Sigmoid",)])
    images = parity_dataset.test.images
    expected = compute_reference_outputs(onnx_model, images.reshape(-1, 784) / 255)
    actual = import_onnx(onnx_model, "parity").probabilities(images)[:, 1:]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_import_model_drops_surplus_outputs_only_if_they_are_unused(import_onnx, small_dataset):
    kernel, images = make_weights(784, 16), small_dataset.test.images
    with pytest.raises(UserError, match="predicts 16 classes and 'small' has 10"):
        import_onnx(build_onnx_model(["n", 784], [("MatMul", kernel)]))
    kernel[:, 10:] = -1
    model = import_onnx(build_onnx_model(["n", 784], [("MatMul", kernel), ("Softmax",)]))
    expected = softmax(images.reshape(-1, 784) / 255 @ kernel)[:, :10]
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-5)
    assert "first 10 of its 16 outputs" in model.model_card.note
    assert model.model_card.layers[-1].shape == (10,)


def test_import_model_accepts_weights_as_inputs_a_label_output_and_active_dropout(
    import_onnx, small_dataset
):
    onnx_model = build_onnx_model(["n", 784], [("Dropout", np.float32(0.5), True), *LINEAR])
    graph = onnx_model.graph
    graph.input.append(helper.make_tensor_value_info("constant_2", TensorProto.FLOAT, [784, 10]))
    graph.node.append(helper.make_node("ArgMax", ["scores"], ["label"], axis=1))
    graph.output.insert(0, helper.make_tensor_value_info("label", TensorProto.INT64, None))
    images = small_dataset.test.images
    expected = softmax(images.reshape(-1, 784) / 255 @ LINEAR[1][1])
    np.testing.assert_allclose(import_onnx(onnx_model).probabilities(images), expected, atol=1e-5)


def test_import_model_reads_a_scikit_learn_classifier(import_onnx, small_dataset):
    kernel, images = make_weights(784, 10), small_dataset.test.images
    classifier = {"coefficients": kernel.T.ravel().tolist(), "intercepts": [0.0] * 10}
    onnx_model = build_onnx_model([None, 784], [("Identity",)])
    onnx_model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    graph = onnx_model.graph
    graph.node.extend(
        [
            helper.make_node(
                "LinearClassifier", ["scores"], ["label", "logits"],
                domain="ai.onnx.ml", classlabels_ints=range(10), **classifier,
            ),
            helper.make_node(
                "ZipMap", ["logits"], ["maps"], domain="ai.onnx.ml", classlabels_int64s=range(10)
            ),
        ]
    )  # fmt: skip
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in ("label", "maps"))
    model, expected = import_onnx(onnx_model), softmax(images.reshape(-1, 784) / 255 @ kernel)
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-5)
    assert model.model_card.parameter_count == 7850


def test_import_model_selects_the_scores_among_outputs_of_a_fused_graph(import_onnx, small_dataset):
    kernel, images = make_weights(784, 10), small_dataset.test.images
    steps = [("Flatten",), ("FusedMatMul", kernel, {"domain": "com.microsoft"})]
    onnx_model = build_onnx_model(["n", 28, 28], steps)
    onnx_model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    del onnx_model.graph.output[:]
    onnx_model.graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width])
        for name, width in (("step_0", 784), ("scores", 10))
    )
    expected = softmax(images.reshape(-1, 784) / 255 @ kernel)
    np.testing.assert_allclose(import_onnx(onnx_model).probabilities(images), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("input_shape", "steps", "error_pattern"),
    [
        (["n", 3, 32, 32], LINEAR, "input shape.*got 3x32x32"),
        (["n", 28, 28], [("MatMul", make_weights(28, 10))], "one value per class; got shape 28x10"),
        (["n", 784], [("MatMul", make_weights(700, 10))], "ONNX Runtime cannot run the model"),
        (["n", 784], [*MLP, ("Mul", np.float32("nan"))], "outputs NaN"),
        (["n", 784], [("Script", {"domain": "my.own"})], "'my.own.Script'.*custom operator"),
        (["n", 784], [("EPContext", {"domain": "com.microsoft"})], "EPContext'.*custom operator"),
        (["n", 784], [("Loop",)], "'Loop'.*not supported"),
        (["n", 784], [("NonZero",), ("Cast", {"to": 1})], "depends on the pixel values"),
        (["n", 784], [("Tile", [1, 5000])], "3,920,000 values in memory per image; the limit"),
        (["n", 784], [("Tile", [1, 500_000])], "over 1,000 MB"),
        (["n", 784], [("Relu",)] * 5001, "5,001 operators; the limit is 5,000"),
        (["n", 784, 1], [LSTM], "784 time steps"),
        ([20_000, 784], LINEAR, "batch size is 20,000; the limit"),
    ],
)  # fmt: skip
def test_import_model_rejects_unsupported_graphs(
    tmp_path, assert_rejected, input_shape, steps, error_pattern
):
    onnx.save(build_onnx_model(input_shape, steps), tmp_path / "model.onnx")
    assert_rejected(tmp_path / "model.onnx", error_pattern)


def test_import_model_rejects_invalid_files(tmp_path, assert_rejected):
    path, onnx_model = tmp_path / "model.onnx", build_onnx_model(["n", 784], MLP)
    path.write_bytes(onnx_model.SerializeToString()[:5000])
    assert_rejected(path, "corrupt or truncated")

    onnx_model.graph.initializer[0].dims[1] = 10**5
    path.write_bytes(onnx_model.SerializeToString())
    assert_rejected(path, "parameters; the limit is 20,000,000")

    data_name = "model.onnx.data"
    onnx.save(
        build_onnx_model(["n", 784], MLP), path, save_as_external_data=True, location=data_name
    )
    assert_rejected(path, r"(?s)refers to other files.*external_data=False.*onnx\.save")
    assert_rejected(tmp_path / data_name, "only the weights of an ONNX model")

    for opset, error_pattern in ((6, "at least 7; got 6"), (99, r"opset 99\) is newer")):
        steps = [("Gemm", make_weights(784, 10), make_weights(1, 10))]
        onnx.save(build_onnx_model([1, 784], steps, opset), path)
        assert_rejected(path, error_pattern)

    onnx_model = build_onnx_model(["n", 784], MLP)
    onnx_model.graph.output.append(helper.make_tensor_value_info("step_2", TensorProto.FLOAT, None))
    onnx.save(onnx_model, path)
    assert_rejected(path, "one input and one output; got 2 outputs")
