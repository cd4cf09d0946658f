"""Tests that imported Keras models give the same probabilities as the originals."""

import json
import random

import h5py
import keras
import numpy as np
import pytest
from keras import layers
from keras.src.legacy.saving import legacy_h5_format

from mnist_demo import UserError, import_model, load_model
from mnist_demo.model_import.pipeline import load_network_file
from mnist_demo.models.metrics import softmax
from mnist_demo.models.presets import get_preset
from mnist_demo.models.registry import list_model_names
from mnist_demo.models.upload import import_uploaded_model
from mnist_demo.runs.config import RunConfig, inherit_architecture
from mnist_demo.training import job
from mnist_demo.training.foreground import train_in_foreground
from mnist_demo.training.network import load_saved_network
from tests.helpers.keras_models import (
    build_augmented_network,
    build_convnet,
    build_ensemble,
    build_fully_convolutional_network,
    build_linear_network,
    build_mlp,
    build_nested_network,
    build_recurrent_network,
    build_residual_network,
)

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def prepare_keras(small_dataset, monkeypatch):
    keras.utils.set_random_seed(0)
    monkeypatch.setattr(job, "warm_up_tensorflow", lambda: None)  # it only affects timing


def compute_outputs(network, images):
    inputs = images.astype(np.float32).reshape(-1, *network.inputs[0].shape[1:])
    return network(inputs, training=False).numpy()


def save_and_import(network, path, dataset_name="small", input_scaling="0-1"):
    network.save(path)
    return import_model(path, "imported", dataset=dataset_name, pixels=input_scaling).model_card


def compute_loaded_probabilities(path, inputs):
    """Run the network as it is read, which skips the slow export to LiteRT."""
    return softmax(load_network_file(path).compute_logits(inputs.astype(np.float32)))


def fine_tune_model(model_card):
    """Train for two steps, and check that the caller's global state is unchanged."""
    recipe = inherit_architecture(model_card, get_preset("fast-cnn").recipe).with_settings(steps=2)
    config = RunConfig("fast-cnn", recipe, ("small",), "fine-tuned", model_card.name)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        layer_name, random_state = layers.Dense(1).name, random.getstate()
        fine_tuned_card = train_in_foreground(config)
        assert (keras.config.dtype_policy().name, random.getstate()) == (
            "mixed_float16",
            random_state,
        )
        assert int(layers.Dense(1).name.split("_")[1]) > int(layer_name.split("_")[1])
    finally:
        keras.config.set_dtype_policy("float32")
    return fine_tuned_card


def copy_bundled_weights(model_name, *preprocessing_layers):
    """Return a bundled softmax regression whose Dense layer takes pixels from 0 to 1."""
    output_layer = layers.Dense(10)
    network = keras.Sequential(
        [keras.Input((28, 28)), *preprocessing_layers, layers.Flatten(), output_layer]
    )
    output_layer.set_weights(load_saved_network(model_name).get_weights())
    return network


@pytest.mark.parametrize(
    ("build_network", "suffix", "to_probabilities", "expected_layer_names"),
    [
        (build_mlp, ".h5", softmax, "dense_1 scores"),
        (build_convnet, ".keras", np.asarray, "conv_1 pool_1 dense_1 scores"),
        (build_residual_network, ".keras", np.asarray, "conv_1 block_1 pooled_1 scores"),
        (build_nested_network, ".h5", np.exp, "dense_1 block_1 scores"),
        (build_ensemble, ".keras", np.asarray, "block_1 scores"),
        (build_fully_convolutional_network, ".h5", np.asarray, "conv_1 scores"),
        (build_recurrent_network, ".keras", np.asarray, "lstm_1 scores"),
        (build_augmented_network, ".keras", softmax, "conv_1 block_1 pooled_1 scores"),
    ],
)
def test_import_model_preserves_probabilities(
    tmp_path, small_dataset, build_network, suffix, to_probabilities, expected_layer_names
):
    original, images = build_network(), small_dataset.test.images[:20]
    for weight in original.weights:  # makes the biases and moving averages nonzero
        if weight.dtype == "float32":
            weight.assign_add(np.random.uniform(0, 0.05, weight.shape))
    for layer in original.layers:
        getattr(layer, "finalize_state", lambda: None)()
    model_card = save_and_import(original, tmp_path / f"model{suffix}")

    expected = to_probabilities(compute_outputs(original, images / 255))
    model, saved_network = load_model("imported"), load_saved_network("imported")
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-4)
    np.testing.assert_allclose(compute_outputs(saved_network, images), expected, atol=1e-4)
    assert [layer.name for layer in model_card.layers] == expected_layer_names.split()
    assert model_card.parameter_count == original.count_params()
    assert model_card.recipe is None
    shapes = {name: output.shape[1:] for name, output in model.compute_activations(images).items()}
    assert shapes == {layer.name: layer.shape for layer in model_card.layers}
    if build_network in (build_convnet, build_residual_network):
        assert fine_tune_model(model_card).layers == model_card.layers
        fine_tuned_logits = load_model("fine-tuned").compute_logits(images)
        assert not np.allclose(fine_tuned_logits, model.compute_logits(images))


def test_import_model_replaces_output_activations_with_one_softmax(tmp_path, small_dataset):
    images, path = small_dataset.test.images, tmp_path / "model.keras"
    for activation in ("softmax", "sigmoid"):
        linear_network = build_linear_network(activation)
        keras.Sequential([linear_network, layers.Softmax()]).save(path)
        kernel, bias = linear_network.get_weights()
        expected = softmax(images.reshape(-1, 784) / 255 @ kernel + bias)
        network = load_network_file(path)
        actual = softmax(network.compute_logits(images / np.float32(255)))
        np.testing.assert_allclose(actual, expected, 1e-3)
        assert network.output_activations == [activation, "softmax"]
    model = import_model(path, dataset="small", pixels="0-1")
    np.testing.assert_allclose(model.probabilities(images), expected, 1e-3)
    assert "sigmoid then softmax" in model.model_card.note


def test_import_model_converts_a_single_sigmoid_to_two_classes(tmp_path, parity_dataset):
    original, images = build_linear_network("sigmoid", units=1), parity_dataset.test.images
    save_and_import(original, tmp_path / "model.keras", "parity")
    odd_probabilities = load_model("imported").probabilities(images)[:, 1:]
    expected = compute_outputs(original, images / 255)
    np.testing.assert_allclose(odd_probabilities, expected, atol=1e-5)


def test_import_model_reads_a_keras_2_file(tmp_path, small_dataset):
    """The file has Keras 2 option names and a nested model, and is HDF5 named `.keras`."""

    def serialize_layer(class_name, name, source=None, node_index=0, **options):
        return {
            "class_name": class_name,
            "config": {"name": name, **options},
            "name": name,
            "inbound_nodes": [[[source, node_index, 0, {}]]] if source else [],
        }

    initializer = {"class_name": "GlorotUniform", "config": {"seed": None, "dtype": "float32"}}
    input_options = {"batch_input_shape": [None, 28, 28, 1], "dtype": "float32"}
    inner_layers = [
        serialize_layer("DepthwiseConv2D", "conv", kernel_size=[3, 3], groups=1, **input_options),
        serialize_layer("BatchNormalization", "norm", axis=[3]),
        serialize_layer("LeakyReLU", "leaky", alpha=0.1),
    ]
    inner_layers[0]["config"]["kernel_initializer"] = initializer
    outer_layers = [
        serialize_layer("InputLayer", "in", sparse=False, ragged=False, **input_options),
        serialize_layer("Sequential", "backbone", "in", layers=inner_layers),
        serialize_layer("Flatten", "flatten", "backbone", node_index=1),
        serialize_layer("Dense", "out", "flatten", units=10, activation="softmax_v2"),
    ]
    endpoints = {"input_layers": [["in", 0, 0]], "output_layers": [["out", 0, 0]]}
    model_config = serialize_layer("Model", "model", layers=outer_layers, **endpoints)
    backbone = [layers.DepthwiseConv2D(3), layers.BatchNormalization(), layers.LeakyReLU(0.1)]
    reference = keras.Sequential(
        [keras.Input((28, 28, 1)), *backbone, layers.Flatten(), layers.Dense(10, "softmax")]
    )
    weights = reference.get_weights()
    with h5py.File(tmp_path / "legacy.keras", "w") as file:
        file.attrs["model_config"] = json.dumps(model_config)
        file.create_group("model_weights").attrs["layer_names"] = [b"backbone", b"out"]
        for name, arrays in (("backbone", weights[:6]), ("out", weights[6:])):
            group = file["model_weights"].create_group(name)
            group.attrs["weight_names"] = [f"{name}/w{index}:0" for index in range(len(arrays))]
            for key, array in zip(group.attrs["weight_names"], arrays, strict=True):
                group[key] = array

    images = small_dataset.test.images
    actual = compute_loaded_probabilities(tmp_path / "legacy.keras", images / 255)
    np.testing.assert_allclose(actual, compute_outputs(reference, images / 255), atol=1e-4)


def test_import_model_resizes_where_a_network_depends_on_a_random_crop(small_dataset):
    """The network also has two outputs that are never the largest, which are dropped."""
    bias_initializer = keras.initializers.Constant([0] * 10 + [-50] * 2)
    output_layer = layers.Dense(12, "softmax", bias_initializer=bias_initializer)
    head = keras.Sequential([layers.Flatten(), output_layer])
    original = keras.Sequential([keras.Input((28, 28, 1)), layers.RandomCrop(24, 24), head])
    model, images = import_model(original, dataset="small", pixels="0-1"), small_dataset.test.images
    expected = head(layers.Resizing(24, 24)(images[..., None] / 255))[:, :10]
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-4)
    assert load_saved_network(model.name).output_shape == (None, 10)
    assert int(layers.Dense(1).name.removeprefix("dense_")) > 0  # the caller's session is intact


def test_import_model_reads_an_architecture_beside_its_weights(tmp_path, small_dataset):
    """The network is trained on `keras.utils.normalize`, whose scaling the saved files repeat."""
    original, images = build_mlp(), small_dataset.test.images
    config_path, weights_path = tmp_path / "net.json", tmp_path / "net.weights.h5"
    config_path.write_text(original.to_json())
    (tmp_path / "other.h5").touch()
    inputs = keras.utils.normalize(images, axis=1)
    expected = softmax(compute_outputs(original, inputs))

    with h5py.File(weights_path, "w") as file:  # as Keras 2 writes it
        legacy_h5_format.save_weights_to_hdf5_group(file, original)
    actual = compute_loaded_probabilities(config_path, inputs)
    np.testing.assert_allclose(actual, expected, atol=1e-4)

    original.save_weights(weights_path)
    model = import_model(weights_path, "imported", dataset="small", pixels="l2-columns")
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-4)
    actual = compute_outputs(load_saved_network("imported"), images)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    weights_path.rename(tmp_path / "best.h5")
    with pytest.raises(UserError, match=r"2 weights files.*--weights"):
        import_model(config_path)


def test_import_model_converts_a_subclassed_model_in_memory(small_dataset):
    class Classifier(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(10)

        def call(self, inputs):
            return self.dense(inputs**2)

    original, images = Classifier(), small_dataset.test.images
    expected = softmax(original(images.reshape(-1, 784) / 255).numpy())
    model = import_model(original, dataset="small", pixels="0-1")
    np.testing.assert_allclose(model.probabilities(images), expected, atol=1e-4)
    assert (model.name, model.model_card.is_trainable) == ("Classifier", False)


def test_import_model_detects_the_dataset_and_internal_rescaling(tmp_path):
    original = copy_bundled_weights("fashion-softmax", layers.Rescaling(1 / 255))
    model_card = save_and_import(original, tmp_path / "model.keras", None, None)
    assert (model_card.datasets[0].name, model_card.framing) == ("fashion-mnist", "object")
    assert "from 0 to 255 (found by scoring)" in model_card.note
    assert model_card.test_accuracy > 0.7


def test_import_model_rejects_an_untrained_model(tmp_path):
    with pytest.raises(UserError, match="little better than chance"):
        save_and_import(build_linear_network(), tmp_path / "model.keras", None, None)


def test_import_uploaded_model_saves_the_model_from_a_subprocess(tmp_path):
    network = copy_bundled_weights("softmax")
    network.save_weights(tmp_path / "model.weights.h5")
    model_card = import_uploaded_model(
        network.to_json().encode(),
        "../my model.json",
        "mlp",
        "small",
        None,
        weights_content=(tmp_path / "model.weights.h5").read_bytes(),
        output_directory=tmp_path / "Zoë",
    )
    assert model_card.name == "Zoë"
    assert "Zoë" not in list_model_names()
    assert "from 0 to 1 (found by scoring)" in model_card.note
    assert model_card.test_accuracy > 0.8
