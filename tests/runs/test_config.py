from copy import replace

import pytest

from mnist_demo import UserError
from mnist_demo.datasets.dataset import SPLIT_NAMES
from mnist_demo.datasets.registry import load_dataset, save_dataset
from mnist_demo.models.model_card import read_model_card, write_model_card
from mnist_demo.models.presets import FINE_TUNING_RECIPE, PRESETS
from mnist_demo.models.recipe import Recipe
from mnist_demo.models.registry import load_model_card
from mnist_demo.runs.config import MAX_HISTORY_POINTS, RunConfig, create_run_config, plan_run
from tests.helpers.factories import copy_model


@pytest.mark.parametrize("preset_name", PRESETS)
@pytest.mark.parametrize("dataset_name", ["mnist", "fashion-mnist"])
def test_plan_run_accepts_every_preset_on_every_dataset(preset_name, dataset_name):
    plan = plan_run(RunConfig(preset_name, PRESETS[preset_name].recipe, (dataset_name,)))
    assert 0 < plan.step_count / plan.report_interval <= MAX_HISTORY_POINTS


def test_plan_run_rejects_datasets_with_different_classes():
    with pytest.raises(UserError, match="other classes"):
        plan_run(RunConfig("softmax-quick", Recipe(), ("mnist", "fashion-mnist")))


def test_plan_run_names_setting_that_differs_from_parent():
    with pytest.raises(UserError, match=r"dense cannot change .* expected '', got '8'"):
        plan_run(RunConfig("softmax", Recipe(dense="8"), ("mnist",), parent_name="softmax"))


def test_create_run_config_uses_fine_tuning_defaults_unless_a_setting_is_explicit():
    recipe = create_run_config("fast-cnn", parent_name="handwriting", epochs=None).recipe
    assert recipe.learning_rate == FINE_TUNING_RECIPE.learning_rate
    assert recipe.conv == load_model_card("handwriting").recipe.conv
    run_config = create_run_config("fast-cnn", parent_name="fashion-mlp", learning_rate=0.1)
    assert (run_config.recipe.learning_rate, run_config.dataset_names) == (0.1, ("fashion-mnist",))
    assert create_run_config("fast-cnn").recipe == PRESETS["fast-cnn"].recipe


def test_plan_run_oversamples_a_small_first_dataset_when_fine_tuning():
    mnist = load_dataset("mnist")
    save_dataset(
        "few", mnist.classes, dict.fromkeys(SPLIT_NAMES, mnist.test.take(slice(550))), "digit"
    )
    plan = plan_run(create_run_config("mlp", ["few", "mnist"], parent_name="mlp"))
    assert plan.repeat_counts == [25, 1]


def test_plan_run_rejects_a_parent_without_keras_layers():
    directory = copy_model("softmax", "mine")
    write_model_card(replace(read_model_card(directory), is_trainable=False), directory)
    with pytest.raises(UserError, match=r"'mine' .* cannot be trained further"):
        plan_run(create_run_config("softmax", parent_name="mine"))


def test_plan_run_accepts_excluded_classes_by_name_or_index():
    plan = plan_run(create_run_config("mlp", exclude_classes="Ankle boot, 1,"))
    labels = plan.datasets[0].get_labels("train")
    assert plan.excluded_labels == (1, 9)
    assert plan.image_counts == [((labels != 1) & (labels != 9)).sum()]


@pytest.mark.parametrize(
    ("exclude_classes", "message"),
    [("12", "indices below 10.*got '12'"), (list(range(10)), "no training image in 'mnist'")],
)
def test_plan_run_rejects_invalid_excluded_classes(exclude_classes, message):
    with pytest.raises(UserError, match=message):
        plan_run(create_run_config("softmax", exclude_classes=exclude_classes))
