"""The NumPy passes are checked against TensorFlow, running each model's Keras file."""

from pathlib import Path

import numpy as np
import pytest

from mnist_demo import load_model
from mnist_demo.analysis.gradient_descent import (
    apply_gradients,
    compute_class_accuracies,
    compute_gradients,
    compute_losses_along_gradient,
    is_small_dense_network,
    reinitialize_network,
)
from mnist_demo.analysis.network_loading import load_network
from mnist_demo.model_import.pipeline import import_model_file
from mnist_demo.models.architecture import LOGITS_LAYER, LayerSpec
from mnist_demo.models.model import KERAS_FILE, Model
from mnist_demo.models.model_card import read_model_card
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES
from mnist_demo.models.upload import ImportRequest
from tests.helpers.factories import copy_model, save_mnist_subset
from tests.helpers.onnx_models import build_onnx_model, compute_reference_outputs, make_weights

STORED_MODELS_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-1" / "models"


def load_logits_network(model):
    import keras

    return keras.Sequential(keras.saving.load_model(model.directory / KERAS_FILE).layers[:-1])


def save_keras_layers(keras_layers):
    """Return a model that computes `keras_layers`, and shows those that have a name of ours."""
    import keras
    import tensorflow as tf

    network = keras.Sequential([keras.Input((28, 28, 1)), *keras_layers])
    rng = np.random.default_rng(0)
    network.set_weights(
        [
            rng.normal(0, 0.3, weight.shape) ** (2 if "variance" in weight.name else 1)
            for weight in network.weights
        ]
    )
    shown = [layer for layer in keras_layers if layer.name.startswith(("shown", LOGITS_LAYER))]
    outputs = keras.Model(network.inputs[0], {layer.name: layer.output for layer in shown})
    function = tf.function(outputs, autograph=False)
    trackable = tf.Module()
    trackable.weights = [variable.value for variable in network.weights]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function(tf.TensorSpec([None, 28, 28, 1]))], trackable
    )
    layers = [LayerSpec(layer.name, "", layer.output.shape[1:], 0) for layer in shown]
    directory = copy_model("softmax", "custom", layers=layers)
    (directory / "model.tflite").write_bytes(converter.convert())
    return load_model("custom"), network


def assert_pixel_gradient_matches(model, keras_network, image):
    import tensorflow as tf

    # Noise removes ties in max pooling, which rounding could break differently.
    image = (image * 0.8 + np.random.default_rng(0).uniform(0, 50, image.shape)).astype(np.float32)
    pixels = tf.constant(image[None, :, :, None])
    with tf.GradientTape() as tape:
        tape.watch(pixels)
        expected_logits = keras_network(pixels)[0]
        loss = expected_logits[3] - expected_logits[7]
    expected = tape.gradient(loss, pixels)[0, :, :, 0].numpy()
    logit_gradient = np.eye(10, dtype=np.float32)[3] - np.eye(10, dtype=np.float32)[7]
    logits, gradient = load_network(model).compute_pixel_gradient(image, lambda _: logit_gradient)
    assert logits == pytest.approx(expected_logits.numpy(), abs=1e-3)
    assert expected.any()
    assert np.allclose(gradient, expected, atol=1e-3 * np.abs(expected).max())


def test_load_network_reproduces_every_bundled_and_stored_model(mnist):
    models = [load_model(name) for name in BUNDLED_MODEL_NAMES]
    models += [Model(path, read_model_card(path)) for path in STORED_MODELS_DIRECTORY.iterdir()]
    images = mnist.test.images[:3]
    for model in models:
        network = load_network(model)
        assert list(network.layers) == [layer.name for layer in model.model_card.layers]
        assert all(layer.main_operation for layer in network.layers.values())
        expected = model.compute_logits(images)
        assert network.compute_logits(images) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("model_name", ["mlp", "fast-cnn", "handwriting"])
def test_pixel_gradient_matches_tensorflow(mnist, model_name):
    model = load_model(model_name)
    assert_pixel_gradient_matches(model, load_logits_network(model), mnist.test.images[0])


@pytest.mark.slow
def test_pixel_gradient_matches_tensorflow_for_every_supported_operation(mnist):
    from keras import layers

    model, keras_network = save_keras_layers(
        [
            layers.Rescaling(2 / 255, -1),
            layers.UnitNormalization(axis=1),
            layers.Conv2D(4, 4, strides=3, padding="same", activation="relu"),
            layers.BatchNormalization(name="shown_1"),
            layers.MaxPooling2D(3, strides=2, padding="same", name="shown_2"),
            layers.Conv2D(3, 2),
            layers.LeakyReLU(0.2, name="shown_3"),
            layers.AveragePooling2D(3, strides=1, padding="same", name="shown_4"),
            layers.Conv2D(6, 1, activation="elu", name="shown_5"),
            layers.GlobalAveragePooling2D(name="shown_6"),
            layers.Dense(8, activation="tanh", name="shown_7"),
            layers.Dense(8, activation="sigmoid", use_bias=False, name="shown_8"),
            layers.Dense(8, activation="relu6", name="shown_9"),
            layers.Dense(10, name=LOGITS_LAYER),
        ]
    )
    assert_pixel_gradient_matches(model, keras_network, mnist.test.images[0])


@pytest.mark.slow
def test_load_network_omits_only_the_layer_with_an_unsupported_operation():
    from keras import layers

    model, _ = save_keras_layers(
        [
            layers.Conv2D(2, 3, activation="relu", name="shown_1"),
            layers.Conv2D(2, (3, 5), strides=(2, 4), name="shown_2"),
            layers.Flatten(),
            layers.Dense(10, name=LOGITS_LAYER),
        ]
    )
    network = load_network(model)
    assert list(network.layers) == ["shown_1", LOGITS_LAYER] and not network.is_complete


@pytest.mark.slow
@pytest.mark.parametrize("model_name", ["softmax", "tiny-mlp"])
def test_gradient_descent_step_matches_tensorflow(mnist, model_name):
    import keras
    import tensorflow as tf

    model, image, other_images = (
        load_model(model_name),
        mnist.test.images[0],
        mnist.test.take(slice(1, 200)),
    )
    network, keras_network = load_network(model), load_logits_network(model)
    compute_loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    with tf.GradientTape() as tape:
        loss = compute_loss(np.array([3]), keras_network(image[None, :, :, None] * 1.0))
    weights = keras_network.trainable_weights
    expected_gradients = tape.gradient(loss, weights)

    backward_pass = compute_gradients(network, image, label=3)
    assert backward_pass.loss == pytest.approx(float(loss), rel=1e-4)
    gradients = [array for gradient in backward_pass.gradients.values() for array in gradient]
    for gradient, expected in zip(gradients, expected_gradients, strict=True):
        assert np.allclose(gradient, expected, atol=1e-4)

    keras.optimizers.SGD(0.05).apply(expected_gradients, weights)
    logits = keras_network(other_images.images[..., None] * 1.0).numpy()
    losses = compute_losses_along_gradient(network, backward_pass.gradients, (0.05,), other_images)
    assert losses == pytest.approx([float(compute_loss(other_images.labels, logits))], rel=1e-4)
    updated_network = apply_gradients(network, backward_pass.gradients, 0.05)
    is_correct = logits.argmax(axis=1) == other_images.labels
    expected = [is_correct[other_images.labels == label].mean() for label in range(10)]
    assert compute_class_accuracies(updated_network, other_images) == pytest.approx(expected)
    assert compute_gradients(network, image, label=3).loss == backward_pass.loss  # is unchanged


def test_reinitialized_network_guesses_and_only_small_dense_networks_qualify(mnist):
    network = reinitialize_network(load_network(load_model("softmax")))
    assert compute_class_accuracies(network, mnist.test).mean() < 0.25
    assert is_small_dense_network(network)
    for model_name in ("mlp", "fast-cnn"):
        assert not is_small_dense_network(load_network(load_model(model_name)))


def test_imported_onnx_model_has_the_gradient_of_the_reference_evaluator(mnist, tmp_path):
    scales = np.abs(make_weights(4)) + np.float32(0.5)
    steps = [
        ("Conv", make_weights(4, 1, 3, 3), make_weights(4), {"pads": [1] * 4, "strides": [2, 2]}),
        ("BatchNormalization", scales, make_weights(4), make_weights(4), scales),
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("Relu",),
        ("Flatten",),
        ("Gemm", make_weights(12, 196), make_weights(12), {"transB": 1}),
        ("Tanh",),
        ("MatMul", make_weights(12, 10)),
        ("Add", make_weights(10)),
    ]
    onnx_model, path = build_onnx_model([1, 1, 28, 28], steps), tmp_path / "network.onnx"
    path.write_bytes(onnx_model.SerializeToString())
    save_mnist_subset("subset", 100)
    import_model_file(path, ImportRequest("onnx", dataset_name="subset", input_scaling="-1-1"))
    network = load_network(load_model("onnx"))
    assert network.is_complete and all(layer.main_operation for layer in network.layers.values())

    def compute_reference_logit(pixels):
        return compute_reference_outputs(onnx_model, pixels[None, None] / 127.5 - 1)[0, 3]

    image, direction = np.random.default_rng(0).uniform(0, [[[255]], [[1]]], (2, 28, 28))
    logits, gradient = network.compute_pixel_gradient(image, lambda _: np.eye(10, dtype="f4")[3])
    assert logits[3] == pytest.approx(compute_reference_logit(image), abs=1e-4)
    difference = compute_reference_logit(image + direction / 20) - logits[3]
    assert (gradient * direction / 20).sum() == pytest.approx(difference, rel=0.05)
