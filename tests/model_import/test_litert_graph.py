"""Tests of the import of .tflite files and SavedModels, against their own frameworks."""

import shutil

import flatbuffers
import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from keras import layers

from mnist_demo import UserError, import_model
from mnist_demo.models.registry import get_model_directory
from mnist_demo.models.upload import import_uploaded_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def network():
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            layers.Conv2D(4, 5, strides=2, activation="relu", bias_initializer="ones"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10, activation="softmax", bias_initializer="ones"),
        ]
    )


@pytest.fixture(scope="module")
def saved_model_directory(network, tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved_model")
    network.export(str(directory), verbose=False)
    return directory


def test_import_model_reads_a_saved_model(network, saved_model_directory, small_dataset):
    model = import_model(saved_model_directory / "saved_model.pb", dataset="small", pixels="0-1")
    images = small_dataset.test.images
    expected = network(images[..., None] / np.float32(255))
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-5)
    assert [layer.name for layer in model.model_card.layers] == ["conv_1", "pool_1", "scores"]
    assert model.model_card.parameter_count == network.count_params()
    assert not model.model_card.is_trainable


def test_import_model_rejects_an_incomplete_or_archived_saved_model(
    tmp_path, saved_model_directory, assert_rejected
):
    shutil.copytree(saved_model_directory, tmp_path / "copy", ignore=lambda *_: ["variables"])
    assert_rejected(tmp_path / "copy", "SavedModel is incomplete")
    assert_rejected(
        shutil.make_archive(tmp_path / "model", "zip", saved_model_directory), "program"
    )
    content = (saved_model_directory / "saved_model.pb").read_bytes()
    with pytest.raises(UserError, match="is a program and cannot be uploaded"):
        import_uploaded_model(content, "saved_model.pb", "imported", None, None)


def test_import_model_reads_a_quantized_file(tmp_path, saved_model_directory, small_dataset):
    images = small_dataset.test.images[..., None]
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model_directory))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[images / np.float32(255)]]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.uint8
    (tmp_path / "model.tflite").write_bytes(converter.convert())

    model = import_model(tmp_path / "model.tflite", dataset="small", pixels="0-1")
    run_signature = Interpreter(str(tmp_path / "model.tflite")).get_signature_runner()
    (input_name,) = run_signature.get_input_details()
    (outputs,) = run_signature(**{input_name: images}).values()
    np.testing.assert_allclose(model.probabilities(images), outputs / 256, atol=1.5 / 256)


def write_modified_model(path, modify_model):
    content = (get_model_directory("softmax") / "model.tflite").read_bytes()
    model = schema.ModelT.InitFromPackedBuf(content)
    modify_model(model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def replace_first_operator(model, *operator_code):
    model.operatorCodes[0] = schema.OperatorCodeT(*operator_code)


@pytest.mark.parametrize(
    ("modify_model", "error_pattern"),
    [
        (lambda model: replace_first_operator(model, 32, "FlexErf"), "'FlexErf'.*custom operator"),
        (lambda model: replace_first_operator(model, 119), "'WHILE'"),
        (
            lambda model: setattr(model, "externalBuffers", [schema.ExternalBufferT()]),
            "other files",
        ),
        (lambda model: setattr(model.subgraphs[0], "outputs", [0, 1]), "got 2 outputs"),
        (
            lambda model: setattr(model.subgraphs[0].tensors[0], "shapeSignature", [-1, 32, 32, 3]),
            "got 32x32x3",
        ),
    ],
)
def test_import_model_rejects_unsupported_graphs(
    tmp_path, assert_rejected, modify_model, error_pattern
):
    assert_rejected(write_modified_model(tmp_path / "model.tflite", modify_model), error_pattern)


def test_import_model_rejects_a_truncated_file(tmp_path, assert_rejected):
    path = write_modified_model(tmp_path / "model.tflite", lambda model: None)
    path.write_bytes(path.read_bytes()[:3000])
    assert_rejected(path, "corrupt or truncated")
