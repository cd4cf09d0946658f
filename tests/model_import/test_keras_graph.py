"""Tests of the conversion of a Keras graph into a sequence of layers."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import layers

from mnist_demo.model_import.keras_graph import linearize_model

pytestmark = pytest.mark.slow


@given(st.lists(st.integers(0, 3), min_size=1, max_size=6))
def test_linearize_model_preserves_outputs(skip_lengths):
    tensors = [keras.Input((3,))]
    for index, skip_length in enumerate(skip_lengths):
        tensor = layers.Rescaling(index + 2, 1)(tensors[-1])
        tensors.append(layers.Add()([tensor, tensors[-skip_length:][0]]) if skip_length else tensor)
    model, actual = keras.Model(tensors[0], tensors[-1]), np.ones((1, 3), np.float32)
    expected, sequence = model(actual), linearize_model(model)
    for layer in sequence:
        actual = layer(actual)
    np.testing.assert_allclose(actual, expected)
    assert any(skip_lengths) or len(sequence) == len(skip_lengths)
