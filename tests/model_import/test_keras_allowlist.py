"""Tests that the allowlist accounts for every layer of the installed Keras."""

import re

import keras
import pytest

from mnist_demo.model_import.keras_allowlist import ALLOWED_LAYERS, get_refusal_reason

pytestmark = pytest.mark.slow


def test_every_keras_layer_is_either_allowed_or_refused():
    class_names = {
        value.__name__
        for value in vars(keras.layers).values()
        if isinstance(value, type) and issubclass(value, keras.Layer)
    }
    assert len(class_names) > 100
    undecided_names = [
        name
        for name in sorted(class_names)
        if bool(re.fullmatch(ALLOWED_LAYERS, name)) == bool(get_refusal_reason(name))
    ]
    assert undecided_names == []
