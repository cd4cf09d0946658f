from mnist_demo.models.architecture import count_parameters, plan_layers
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import Recipe


def test_tutorial_presets_have_published_parameter_counts():
    parameter_counts = {
        name: count_parameters(plan_layers(PRESETS[name].recipe, 10))
        for name in ("softmax", "mlp", "cnn")
    }
    assert parameter_counts == {"softmax": 7_850, "mlp": 244_522, "cnn": 3_274_634}


def test_plan_layers_ignores_case_and_separator_style():
    expected = plan_layers(Recipe(conv="3x3x8, pool", dense="32, 16"), 10)
    assert plan_layers(Recipe(conv=" 3X3×8;POOL ", dense="32 16,"), 10) == expected
