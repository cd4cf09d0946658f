import pytest

from mnist_demo.models.architecture import plan_layers
from mnist_demo.models.presets import PRESETS
from mnist_demo.ui.train.layer_editor import change_layer_count, change_layer_width


@pytest.mark.parametrize(
    ("kind", "text", "layer_count", "expected"),
    [
        ("dense", "", 2, "16, 16"),
        ("dense", "256 128", 3, "256, 128, 128"),
        ("dense", "16", -1, ""),
        ("conv", "", 3, "3x3x8, pool, 3x3x8, pool, 3x3x8"),
        ("conv", "5x5x16/2, pool, 3x3x64", 1, "5x5x16/2, pool"),
    ],
)
def test_change_layer_count_edits_the_last_layers(kind, text, layer_count, expected):
    assert change_layer_count(kind, text, layer_count) == expected


def test_change_layer_width_keeps_kernel_size_stride_and_pooling():
    assert change_layer_width(0, "5x5x16/2, pool, 3x3x64", 18) == "5x5x18/2, pool, 3x3x64"
    assert change_layer_width(1, "256, 2", -2) == "256, 1"


def test_every_preset_accepts_one_more_convolution_layer():
    for preset in PRESETS.values():
        conv = change_layer_count(
            "conv", preset.recipe.conv, preset.recipe.conv.count("x") // 2 + 1
        )
        assert plan_layers(preset.recipe.with_settings(conv=conv), 10)
