"""The numbers that the live panels display are checked against each model's Keras layers."""

import base64
import colorsys
import re

import numpy as np
import pytest

from mnist_demo import load_dataset, load_model
from mnist_demo.analysis.network import Network
from mnist_demo.models.model import KERAS_FILE
from mnist_demo.ui.components.colors import NEGATIVE_COLOR, POSITIVE_COLOR
from mnist_demo.ui.components.markup import format_html
from mnist_demo.ui.inside import context as context_module
from mnist_demo.ui.inside.context import InputSource
from mnist_demo.ui.inside.filters import render_filter
from mnist_demo.ui.inside.network_overview import render_network
from mnist_demo.ui.inside.neuron import prepare_neuron_data, render_neuron
from mnist_demo.ui.live.view import LiveInput
from mnist_demo.ui.session_state import SelectedImage

IMAGE = load_dataset("mnist").test.images[4]


def make_source(model_name):
    return InputSource(load_model(model_name), None, (), None, SelectedImage(IMAGE, ""))


def render_panel(render, source, *arguments, **options):
    context = source.create_context(LiveInput((), options=options))
    return str(format_html(render(context, *arguments))).replace("−", "-")


def parse_terms(html):
    rows = re.findall(r"<tr><th>(.*?)</th><td>(.*?)</td>", html)
    return {re.sub("<.*?>", "", name): float(value) for name, value in rows}


def compute_keras_values(model):
    """Return each named layer, its input, and its outputs before and after the activation."""
    import keras

    network = keras.saving.load_model(model.directory / KERAS_FILE)
    names = {layer.name for layer in model.model_card.layers}
    values, name, outputs = {}, None, IMAGE[None, :, :, None].astype(np.float32)
    for layer in network.layers[:-1]:
        inputs, outputs = outputs, np.asarray(layer(outputs))
        if layer.name in names:
            name = layer.name
            values[name] = [layer, inputs[0], outputs[0], outputs[0]]
        elif isinstance(layer, keras.layers.BatchNormalization):
            values[name][2:] = outputs[0], outputs[0]
        elif isinstance(layer, keras.layers.Activation):
            values[name][3] = outputs[0]
    return list(values.values())


@pytest.mark.slow
@pytest.mark.parametrize("model_name", ["softmax", "tiny-mlp", "fast-cnn", "handwriting"])
def test_neuron_and_filter_terms_match_keras(model_name):
    source, rng = make_source(model_name), np.random.default_rng(0)
    neuron_data = prepare_neuron_data(source)
    for index, (layer, inputs, sums, outputs) in enumerate(compute_keras_values(source.model)):
        for flat_index in (int(sums.argmax()), *rng.integers(sums.size, size=3).tolist()):
            position, unit = divmod(flat_index, sums.shape[-1])
            expected_sum, expected_output = sums.flat[flat_index], outputs.flat[flat_index]
            if sums.ndim == 3:
                options = {"filter_layer": index, "filter": unit, "position": position}
                terms = parse_terms(render_panel(render_filter, source, [index], **options))
                assert terms.popitem()[1] == pytest.approx(expected_output, abs=0.006)
            else:
                options = {"neuron_layer": index, "neuron": unit}
                html = render_panel(render_neuron, source, neuron_data, **options)
                terms = parse_terms(html)
                output = float(re.search(r'neuron-output">(?:&gt;)?([^<%]*)', html)[1])
                if layer.name == "scores":
                    percentage = 100 * np.exp(expected_sum) / np.exp(sums).sum()
                    assert output == pytest.approx(percentage, abs=0.11)
                else:
                    assert output == pytest.approx(expected_output, abs=0.006)
                if layer.use_bias:  # no batch normalization is folded into these weights
                    products = inputs * layer.kernel.numpy()[:, unit]
                    largest = products[np.abs(products).argmax()]
                    assert next(iter(terms.values())) == pytest.approx(largest, abs=0.006)
                    assert terms["bias"] == pytest.approx(layer.bias.numpy()[unit], abs=0.006)
            if terms:  # a pooling has only its output
                assert terms.pop("sum") == pytest.approx(expected_sum, abs=0.006)
                assert sum(terms.values()) == pytest.approx(expected_sum, abs=0.035)


def test_network_draws_the_strongest_connection_with_its_sign_between_its_neurons():
    source = make_source("tiny-mlp")
    context = source.create_context(LiveInput(()))
    products = context.activations["dense_2"][:, None] * context.get_layer(2).main_operation.kernel
    start, end = np.unravel_index(np.abs(products).argmax(), products.shape)

    encoded_svg = re.findall(r'svg\+xml;base64,([^"]*)', render_panel(render_network, source))[-1]
    svg = base64.b64decode(encoded_svg).decode()
    paths = re.findall(r'<path d="([^"]*)" stroke="([^"]*)"[^>]*calc\(1\.00', svg)
    line = f" {1000 * (start + 0.5) / 16:.0f} 1000 {100 * end + 50}M"
    [color] = [color for segments, color in paths if line in segments + "M"]
    assert color == (POSITIVE_COLOR if products[start, end] > 0 else NEGATIVE_COLOR)


@pytest.mark.parametrize("value", [-5, 1, 10**9])
@pytest.mark.parametrize("has_weights", [True, False])
def test_panels_accept_any_option_and_unknown_weights(monkeypatch, value, has_weights):
    if not has_weights:
        monkeypatch.setattr(context_module, "load_network", lambda model: Network({}, False))
    source = make_source("fast-cnn")
    names = ("filter_layer", "filter", "position", "is_playing", "neuron_layer", "neuron")
    options = dict.fromkeys(names, value)
    assert ("Blue lines" in render_panel(render_network, source, **options)) == has_weights
    neuron_data = prepare_neuron_data(source)
    for render, argument in (
        (render_filter, [0, 1, 2]),
        (render_neuron, neuron_data),
    ):
        html = render_panel(render, source, argument, **options)
        assert ("cannot be read" not in html) == has_weights


@pytest.mark.parametrize("model_name", ["softmax", "tiny-mlp", "fast-cnn", "handwriting"])
def test_bars_of_the_taught_models_are_not_in_the_hue_of_negative_weights(model_name):
    [color] = set(
        re.findall(r"--color:(#\w+)", render_panel(render_network, make_source(model_name)))
    )
    hue, negative_hue = (
        360 * colorsys.rgb_to_hsv(*bytes.fromhex(text[1:]))[0] for text in (color, NEGATIVE_COLOR)
    )
    assert 45 < abs(hue - negative_hue) < 315
