import numpy as np
import pytest

from mnist_demo import UserError
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import Recipe


def test_with_settings_converts_values_to_the_stored_types():
    recipe = Recipe().with_settings(epochs=2, steps=np.int64(3), dense=[64, 32], exclude_classes=7)
    assert recipe == Recipe(epochs=2.0, steps=3, dense="64, 32", exclude_classes="7")
    assert (type(recipe.epochs), type(recipe.steps)) == (float, int)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 2}, "Unknown setting 'epoch'"),
        ({"steps": 2.5}, "steps must be of type int; got 2.5"),
        ({"learning_rate": "high"}, "learning_rate must be of type float; got 'high'"),
        ({"label_noise": 1.5}, "label_noise must be between 0.0 and 1.0; got 1.5"),
    ],
)
def test_with_settings_rejects_invalid_settings(settings, message):
    with pytest.raises(UserError, match=message):
        Recipe().with_settings(**settings)


def test_first_hidden_layer_limits_only_a_default_learning_rate_on_a_summed_loss():
    quick_recipe = PRESETS["softmax-quick"].recipe
    assert quick_recipe.with_settings(dense="16").learning_rate == 0.001
    assert quick_recipe.with_settings(dense="16", learning_rate=0.01).learning_rate == 0.01
    assert quick_recipe.with_settings(steps=5).learning_rate == 0.01
    assert PRESETS["softmax"].recipe.with_settings(dense="16").learning_rate == 0.01
